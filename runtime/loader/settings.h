// Reads the DS_JIT_* environment variables that control the cache and the compilers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "cache/cache.h"
#include "runtime/loader/installation.h"

namespace ds_jit::runtime {

// These are read afresh whenever a kernel is not in memory.
struct Settings {
  cache::Layers layers;
  std::string why_not_writable;  // Set if the default directory is unsafe or unknown.
  bool may_compile = true;

  // Throws ValueError for a value that makes no sense.
  static Settings read();
};

// "500M", "1.5 GiB" or a number of bytes; the units are powers of 1024. `what` names the setting in
// the ValueError.
std::uint64_t parse_size(std::string_view text, std::string_view what);

// DS_JIT_NVRTC alone if it is set, else the installation's candidates.
std::vector<std::filesystem::path> nvrtc_libraries(const Installation& installation);

}  // namespace ds_jit::runtime
