#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::platform {

struct ProcessResult {
  enum class End : std::uint8_t { kSucceeded, kFailed, kCrashed, kTimedOut };
  End end = End::kFailed;
  std::string output;
  std::string errors;
};

// Runs a program without a shell, feeding it `input`, and kills it at the time limit. Throws
// std::system_error if it cannot be started.
ProcessResult run_process(const std::filesystem::path& program,
                          const std::vector<std::string>& arguments, std::string_view input,
                          std::chrono::milliseconds time_limit);

// Makes this process's allocations fail beyond the limit, and its crashes leave no core file.
void confine_this_process(std::uint64_t memory_bytes);

}  // namespace ds_jit::platform
