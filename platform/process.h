#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::platform {

struct ProcessResult {
  enum class End : std::uint8_t { kSucceeded, kFailed, kCrashed, kStopped };
  End end = End::kFailed;
  std::string output;
  std::string errors;
};

inline constexpr std::chrono::milliseconds kPollInterval{50};

// Runs a program without a shell, feeding it `input`. `should_stop` is asked at every poll, and the
// program is killed if it says so. Throws std::system_error if the program cannot be started.
ProcessResult run_process(const std::filesystem::path& program,
                          const std::vector<std::string>& arguments, std::string_view input,
                          const std::function<bool()>& should_stop);

inline constexpr std::uint64_t kChildMemoryBytes = std::uint64_t{4} << 30;

// For the child: makes its allocations fail beyond that limit, its crashes leave no core file, and
// its standard streams carry bytes unchanged. On Windows the parent sees to the first two.
void become_child();

std::uint64_t process_id();

// Whether this process was forked, after ds_jit was loaded.
bool is_forked();

}  // namespace ds_jit::platform
