#include "jit/clang.h"

#include <llvm/Config/llvm-config.h>

#include <optional>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "jit/c_module.h"
#include "jit/elf_object.h"
#include "jit/options.h"
#include "jit/properties.h"
#include "jit/signature.h"
#include "platform/files.h"

namespace ds_jit::jit {
namespace {

std::vector<std::string> command_line(const Job& job, const Target& target) {
  std::vector<std::string> arguments{"-emit-obj", "-triple", "x86_64-unknown-linux-gnu",
                                     "-fstack-size-section"};
  arguments.insert(arguments.end(), {"-target-cpu", target.name()});
  const std::vector<std::string> options = with_one_standard(job.source.options);
  arguments.insert(arguments.end(), options.begin(), options.end());
  return arguments;
}

}  // namespace

// Any other is a stock Clang: on Windows, the one in the pinned ziglang package.
bool Clang::is_ours() const { return process_.executable.stem() == "ds-jit-clang"; }

std::string Clang::name() const { return is_ours() ? "clang-" LLVM_VERSION_STRING : "clang-zig"; }

Mounts Clang::library() const {
  if (!platform::file_info(library_)) {
    fail<UnavailableError>("the folder {} is missing; reinstall ds-jit", to_utf8(library_));
  }
  return {{kLibraryRoot, library_}};
}

platform::ProcessResult Clang::run(std::vector<std::string> options, Files files, std::string main,
                                   const Mounts& mounts, std::string_view main_name) const {
  if (std::erase(options, kArgumentsFromTheRight) > 0 && is_ours()) {
    options.insert(options.end(), {"-mllvm", std::string(kArgumentsFromTheRight)});
  }
  std::vector<std::string> folders;
  std::string main_folder = kMainFolder;
  for (const auto& [flag, folder] : take_tree_options(options)) {
    if (flag == kSourceFolderOption) {
      main_folder = folder;
    } else {
      folders.push_back(format_text("{}{}/{}", flag, root(), folder));
    }
  }
  options.insert(options.begin(), {"-o", "-", "-nostdsysteminc", "-nobuiltininc", "-ferror-limit",
                                   "10", "-discard-value-names", "-disable-llvm-verifier",
                                   "-disable-free", "-I", std::string(root())});
  options.insert(options.begin(), folders.begin(), folders.end());
  const std::string path = format_text("{}/{}", main_folder, main_name);
  options.push_back(is_ours() ? path : format_text("{}/{}", root(), path));
  files[path] = std::move(main);
  if (is_ours()) {
    if (!mounts.empty()) files[kMountsFile] = describe_overlay(mounts);
    return process_.run(options, pack_files(files));
  }
  std::optional<FileOverlay> overlay;
  try {
    overlay.emplace(files, mounts);
  } catch (const std::system_error& error) {
    fail<UnavailableError>("the CPU compiler needs a temporary directory ({}); set TMP to one",
                           error.what());
  }
  options.insert(options.begin(), {"-cc1", "-ivfsoverlay", to_utf8(overlay->description())});
  return process_.run(options, "");
}

Binary Clang::compile(const Job& job, const Target& target) const {
  if (job.style == Style::kCModule) return compile_c_module(job, target, *this);
  platform::ProcessResult result =
      run(command_line(job, target), job.source.headers, job.translation_unit());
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
