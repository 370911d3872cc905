// Runs a compiler as a child process, so that a crash or a runaway compilation affects only that
// process.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "jit/job.h"
#include "platform/process.h"

namespace ds_jit::jit {

struct CompilerProcess {
  std::filesystem::path executable;
  // An exception from this kills the child, and then propagates to the caller.
  CheckInterrupt check_interrupt = [] {};
  std::chrono::milliseconds time_limit = std::chrono::minutes(2);
  platform::ProcessSetup setup;

  // If the child crashed or was stopped, the result's `errors` says so. Throws UnavailableError if
  // it cannot be started.
  [[nodiscard]] platform::ProcessResult run(const std::vector<std::string>& arguments,
                                            std::string_view input) const;
};

// Files are sent to a compiler as names and contents in turn, each after its length and a colon.
std::string pack_files(const Files& files);
Files unpack_files(std::string_view packed);

}  // namespace ds_jit::jit
