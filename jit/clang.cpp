#include "jit/clang.h"

#include <llvm/Config/llvm-config.h>

#include <optional>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "jit/elf_object.h"
#include "jit/file_overlay.h"
#include "jit/options.h"
#include "jit/properties.h"
#include "jit/signature.h"

namespace ds_jit::jit {
namespace {

// Alone in its folder, since a name in quotes is first looked for beside the including file.
constexpr const char* kMainFile = "ds_jit/main/ds_jit_main.cpp";

std::vector<std::string> command_line(const Job& job, const Target& target) {
  std::vector<std::string> arguments = split(
      "-triple x86_64-unknown-linux-gnu -nostdsysteminc -nobuiltininc -ferror-limit 10 "
      "-discard-value-names -disable-llvm-verifier -disable-free -fstack-size-section",
      " ");
  arguments.insert(arguments.end(), {"-target-cpu", target.name()});
  const std::vector<std::string> options = with_one_standard(job.source.options);
  arguments.insert(arguments.end(), options.begin(), options.end());
  return arguments;
}

}  // namespace

// Any other is a stock Clang: on Windows, the one in the pinned ziglang package.
bool Clang::is_ours() const { return process_.executable.stem() == "ds-jit-clang"; }

std::string Clang::name() const { return is_ours() ? "clang-" LLVM_VERSION_STRING : "clang-zig"; }

platform::ProcessResult Clang::run(const Job& job, const Target& target) const {
  std::vector<std::string> arguments = command_line(job, target);
  Files files = job.source.headers;
  files[kMainFile] = job.translation_unit();
  if (is_ours()) {
    arguments.insert(arguments.begin(), {"-I", ".", kMainFile});
    return process_.run(arguments, pack_files(files));
  }
  std::optional<FileOverlay> overlay;
  try {
    overlay.emplace(files);
  } catch (const std::system_error& error) {
    fail<UnavailableError>("the CPU compiler needs a temporary directory ({}); set TMP to one",
                           error.what());
  }
  arguments.insert(arguments.begin(),
                   {"-cc1", "-emit-obj", "-o", "-", "-ivfsoverlay", to_utf8(overlay->description()),
                    "-I", FileOverlay::kRoot, format_text("{}/{}", FileOverlay::kRoot, kMainFile)});
  return process_.run(arguments, "");
}

Binary Clang::compile(const Job& job, const Target& target) const {
  platform::ProcessResult result = run(job, target);
  if (result.end != platform::ProcessResult::End::kSucceeded) {
    fail_to_compile(job, target, result.errors);
  }
  Properties properties;
  try {
    properties.local_bytes =
        ElfObject(result.output).stack_use().bytes;  // It checks the limits too.
  } catch (const CompileError& error) {
    fail_to_compile(job, target, error.what());
  }
  return {.symbol = kEntryName,
          .signature = extract_signature(result.output) + properties.text(),
          .bytes = std::move(result.output)};
}

}  // namespace ds_jit::jit
