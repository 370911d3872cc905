// Runs child processes, on Linux and Windows.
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

struct ProcessSetup {
  std::uint64_t memory_bytes = std::uint64_t{4} << 30;  // It cannot allocate more.
  std::filesystem::path folder;                         // See path_for_child.
};

// How to name a file in `ProcessSetup::folder` to the program. On Windows it runs in that folder,
// since it may be unable to open a path that is not ASCII.
std::filesystem::path path_for_child(const std::filesystem::path& file);

// Runs a program without a shell, feeding it `input`. `should_stop` is called at every poll, and
// the program is killed if it returns true. Throws std::system_error if the program cannot be
// started.
//
// The program ignores the signals that a job may handle, because Slurm and terminals send those to
// all of a job's processes. `should_stop` may fork, in which case the new process starts its own
// copy of the program.
ProcessResult run_process(const std::filesystem::path& program,
                          const std::vector<std::string>& arguments, std::string_view input,
                          const std::function<bool()>& should_stop, const ProcessSetup& setup);

// Call in the child. The child then dies with its parent, leaves no core file, and has binary
// standard streams. On Windows, the parent arranges the first two.
void become_child();

std::uint64_t process_id();

// How many forks lie between this process and the one that loaded ds_jit.
int fork_count();

inline bool is_forked() { return fork_count() > 0; }

}  // namespace ds_jit::platform
