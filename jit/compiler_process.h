#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/source.h"
#include "platform/process.h"

namespace ds_jit::jit {

// A compiler runs as a child process, so that a crash or a runaway costs only that process.
struct CompilerProcess {
  std::filesystem::path executable;
  std::function<void()> check_interrupt = [] {};  // What it throws ends the child, and goes on.
  std::chrono::milliseconds time_limit = std::chrono::minutes(2);

  // If the child did not end by itself, the errors say why. Throws UnavailableError if it cannot
  // be started.
  [[nodiscard]] platform::ProcessResult run(const std::vector<std::string>& arguments,
                                            std::string_view input) const;
};

// How files travel to a compiler: NUL-terminated names and texts in turn.
std::string pack_files(const Files& files);
Files unpack_files(std::string_view packed);

}  // namespace ds_jit::jit
