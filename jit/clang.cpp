#include "jit/clang.h"

#include <llvm/Config/llvm-config.h>

#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "jit/signature.h"
#include "platform/process.h"

namespace ds_jit::jit {
namespace {

constexpr const char* kMainFile = "ds_jit/main.cpp";

std::vector<std::string> command_line(const Job& job, const Target& target) {
  std::vector<std::string> arguments = split(
      "-triple x86_64-unknown-linux-gnu -nostdsysteminc -nobuiltininc -I . -ferror-limit 10 "
      "-discard-value-names -disable-llvm-verifier -disable-free",
      " ");
  arguments.insert(arguments.end(), {"-target-cpu", target.name(), kMainFile});
  arguments.insert(arguments.end(), job.source.options.begin(), job.source.options.end());
  return arguments;
}

std::string pack_files(const Job& job) {
  std::string packed;
  const auto add = [&](std::string_view name, std::string_view text) {
    packed.append(name).append(1, '\0').append(text).append(1, '\0');
  };
  add(kMainFile, job.translation_unit());
  for (const auto& [name, text] : job.source.headers) add(name, text);
  return packed;
}

}  // namespace

std::string Clang::name() const { return "clang-" LLVM_VERSION_STRING; }

Binary Clang::compile(const Job& job, const Target& target) const {
  platform::ProcessResult result;
  try {
    result =
        platform::run_process(executable_, command_line(job, target), pack_files(job), time_limit_);
  } catch (const std::system_error& error) {
    fail<UnavailableError>(
        "cannot start the CPU compiler {} ({}); reinstall ds-jit on a file "
        "system that allows programs to run",
        to_utf8(executable_), error.what());
  }

  using End = platform::ProcessResult::End;
  if (result.end == End::kTimedOut) {
    result.errors += std::format("The compiler was stopped after {} s; simplify the kernel.",
                                 std::chrono::duration<double>(time_limit_).count());
  } else if (result.end == End::kCrashed) {
    result.errors += "The compiler crashed, was killed or ran out of memory.";
  }
  if (result.end != End::kSucceeded) fail_to_compile(job, target, result.errors);
  return {.symbol = kEntryName,
          .signature = extract_signature(result.output),
          .bytes = std::move(result.output)};
}

}  // namespace ds_jit::jit
