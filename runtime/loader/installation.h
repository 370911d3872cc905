// Tells the loader where the compilers and CUDA's headers are. It is asked only when a kernel is
// not yet in memory.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jit/job.h"

namespace ds_jit::runtime {

class Installation {
 public:
  virtual ~Installation() = default;

  [[nodiscard]] virtual std::filesystem::path clang_executable() const = 0;
  [[nodiscard]] virtual std::vector<std::filesystem::path> nvrtc_libraries() const = 0;
  [[nodiscard]] virtual std::filesystem::path nvrtc_executable() const = 0;
  [[nodiscard]] virtual std::vector<std::filesystem::path> cuda_header_folders(
      int /*major*/) const {
    return {};
  }

  // Returns the options with which `ds-jit prewarm` finds this kernel, such as "--ops mylib". They
  // are empty if nothing declares it.
  [[nodiscard]] virtual std::string prewarm_options_for(const jit::Job& /*job*/,
                                                        const std::string& /*key*/) const {
    return "";
  }

  // Returns the command that compiles what these options name, into a cache that is in use.
  [[nodiscard]] virtual std::string prewarm_command(const std::string& options) const {
    return "ds-jit prewarm " + options;
  }

  // Throws if the user has asked to stop. Called now and then during a long wait.
  virtual void check_interrupt() const {}

  // Returns a part of the cache key that identifies the calling convention between ds_jit and a
  // binary.
  [[nodiscard]] virtual std::string abi_tag() const = 0;
};

}  // namespace ds_jit::runtime
