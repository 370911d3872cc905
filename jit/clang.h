// Compiles kernels for the CPU, with Clang in a child process.
#pragma once

#include <string>
#include <utility>

#include "jit/compiler_process.h"
#include "jit/job.h"

namespace ds_jit::jit {

class Clang final : public Compiler {
 public:
  explicit Clang(CompilerProcess process) : process_(std::move(process)) {}

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Binary compile(const Job& job, const Target& target) const override;

 private:
  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] platform::ProcessResult run(const Job& job, const Target& target) const;

  CompilerProcess process_;
};

}  // namespace ds_jit::jit
