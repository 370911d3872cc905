// Compiles kernels for the CPU, with Clang in a child process.
#pragma once

#include <string>
#include <utility>

#include "jit/compiler_process.h"
#include "jit/file_overlay.h"
#include "jit/job.h"

namespace ds_jit::jit {

// An option for `run`, which a stock Clang lacks. See clang_executable/argument_order.cpp.
inline constexpr std::string_view kArgumentsFromTheRight = "--arguments-from-the-right";

// Where Clang sees the folder of the C and C++ headers.
inline constexpr const char* kLibraryRoot = "/library";

class Clang final : public Compiler {
 public:
  // `library` is the folder of the C and C++ headers, which kernels do not need.
  explicit Clang(CompilerProcess process, std::filesystem::path library = {})
      : process_(std::move(process)), library_(std::move(library)) {}

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Binary compile(const Job& job, const Target& target) const override;

  // Does to `main` what the options say, such as -emit-obj. Clang sees only `files`, under root(),
  // and `mounts`.
  [[nodiscard]] platform::ProcessResult run(std::vector<std::string> options, Files files,
                                            std::string main, const Mounts& mounts = {},
                                            std::string_view main_name = "ds_jit_main.cpp") const;

  // Among the files, unless an option names the source's folder.
  static std::string main_file(const std::string& name) { return kMainFolder + ("/" + name); }

  [[nodiscard]] Mounts library() const;  // At kLibraryRoot.
  [[nodiscard]] std::string_view root() const { return is_ours() ? "." : FileOverlay::kRoot; }

 private:
  [[nodiscard]] bool is_ours() const;

  CompilerProcess process_;
  std::filesystem::path library_;
};

}  // namespace ds_jit::jit
