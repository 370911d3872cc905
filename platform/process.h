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
//
// The program is deaf to the signals that a job may handle, which Slurm and terminals send to all
// of its processes. `should_stop` may fork; the new process then runs a program of its own.
ProcessResult run_process(const std::filesystem::path& program,
                          const std::vector<std::string>& arguments, std::string_view input,
                          const std::function<bool()>& should_stop);

inline constexpr std::uint64_t kChildMemoryBytes = std::uint64_t{4} << 30;

// For the child: makes it die with its parent, its allocations fail beyond that limit, its crashes
// leave no core file, and its standard streams carry bytes unchanged. On Windows the parent sees to
// the first three.
void become_child();

// Runs `work`, which must not throw, on a new thread with a stack of this size, and waits for it.
// Throws std::system_error if there is no such thread to be had.
void run_with_stack(size_t bytes, const std::function<void()>& work);

std::uint64_t process_id();

// Whether this process was forked, after ds_jit was loaded.
bool is_forked();

}  // namespace ds_jit::platform
