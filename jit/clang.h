// Compiles kernels for the CPU, with Clang in a child process.
#pragma once

#include <string>
#include <utility>

#include "jit/compiler_process.h"
#include "jit/file_overlay.h"
#include "jit/job.h"

namespace ds_jit::jit {

class Clang final : public Compiler {
 public:
  // `library` is the folder of the C and C++ headers, which only extensions need.
  explicit Clang(CompilerProcess process, std::filesystem::path library = {})
      : process_(std::move(process)), library_(std::move(library)) {}

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Binary compile(const Job& job, const Target& target) const override;

  // Compiles `main`, or preprocesses it if an option is -E. Clang sees only `files`, under root(),
  // and perhaps the library, under kLibraryRoot.
  [[nodiscard]] platform::ProcessResult run(std::vector<std::string> options, Files files,
                                            std::string main, bool with_library) const;
  [[nodiscard]] std::string_view root() const { return is_ours() ? "." : FileOverlay::kRoot; }

 private:
  [[nodiscard]] bool is_ours() const;

  CompilerProcess process_;
  std::filesystem::path library_;
};

}  // namespace ds_jit::jit
