#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <utility>

#include "jit/job.h"
#include "platform/process.h"

namespace ds_jit::jit {

// Compiles for the CPU in a child process, so that a crash or a runaway costs only that process.
class Clang final : public Compiler {
 public:
  explicit Clang(std::filesystem::path executable,
                 std::chrono::milliseconds time_limit = std::chrono::minutes(2))
      : executable_(std::move(executable)), time_limit_(time_limit) {}

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] Binary compile(const Job& job, const Target& target) const override;

 private:
  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] platform::ProcessResult run(const Job& job, const Target& target) const;

  std::filesystem::path executable_;
  std::chrono::milliseconds time_limit_;
};

}  // namespace ds_jit::jit
