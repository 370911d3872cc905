// Chooses the headers that come before the device half of a source. CUDA's are slow to parse, and
// torch does not bring them on Windows, so only those that the code uses are included.
#pragma once

#include <string>
#include <vector>

#include "jit/extension/tokens.h"
#include "jit/source.h"

namespace ds_jit::jit {

// NVRTC follows its own system. The host half is System V code, in which a long has 64 bits.
constexpr bool kLongHas32Bits = sizeof(long) == 4;

struct DeviceProgram {
  std::string text;
  Files headers;  // They hide CUDA's of the same names.
};

// The last has every header that the code may need. If there is one before it, that does without
// CCCL, which takes ten times as long to parse as most kernels take to compile.
std::vector<DeviceProgram> preambles_for(const Tokens& tokens);

}  // namespace ds_jit::jit
