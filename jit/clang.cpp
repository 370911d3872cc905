#include "jit/clang.h"

#include <llvm/Config/llvm-config.h>

#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "jit/file_overlay.h"
#include "jit/signature.h"
#include "platform/process.h"

namespace ds_jit::jit {
namespace {

constexpr const char* kMainFile = "ds_jit/main.cpp";

std::vector<std::string> command_line(const Job& job, const Target& target) {
  std::vector<std::string> arguments = split(
      "-triple x86_64-unknown-linux-gnu -nostdsysteminc -nobuiltininc -ferror-limit 10 "
      "-discard-value-names -disable-llvm-verifier -disable-free",
      " ");
  arguments.insert(arguments.end(), {"-target-cpu", target.name()});
  arguments.insert(arguments.end(), job.source.options.begin(), job.source.options.end());
  return arguments;
}

std::string pack_files(const Files& files) {
  std::string packed;
  for (const auto& [name, text] : files) {
    packed.append(name).append(1, '\0').append(text).append(1, '\0');
  }
  return packed;
}

}  // namespace

// Any other is a stock Clang: on Windows, the one in the pinned ziglang package.
bool Clang::is_ours() const { return executable_.stem() == "ds-jit-clang"; }

std::string Clang::name() const { return is_ours() ? "clang-" LLVM_VERSION_STRING : "clang-zig"; }

platform::ProcessResult Clang::run(const Job& job, const Target& target) const {
  std::vector<std::string> arguments = command_line(job, target);
  Files files = job.source.headers;
  files[kMainFile] = job.translation_unit();
  if (is_ours()) {
    arguments.insert(arguments.begin(), {"-I", ".", kMainFile});
    return platform::run_process(executable_, arguments, pack_files(files), time_limit_);
  }
  const FileOverlay overlay(files);
  arguments.insert(arguments.begin(),
                   {"-cc1", "-emit-obj", "-o", "-", "-ivfsoverlay", to_utf8(overlay.description()),
                    "-I", FileOverlay::kRoot, std::format("{}/{}", FileOverlay::kRoot, kMainFile)});
  return platform::run_process(executable_, arguments, "", time_limit_);
}

Binary Clang::compile(const Job& job, const Target& target) const {
  platform::ProcessResult result;
  try {
    result = run(job, target);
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
