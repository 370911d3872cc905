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

inline constexpr std::uint64_t kChildMemoryBytes = std::uint64_t{4} << 30;

// For the child: makes its allocations fail beyond that limit, and its crashes leave no core file.
// On Windows the parent sees to it.
void confine_this_process();

}  // namespace ds_jit::platform
