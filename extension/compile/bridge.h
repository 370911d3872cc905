// Writes the source of a bridge, through which a file's host code calls CUDA.
// guest/include/ds_jit/extension/cuda_bridge.h says why, and has the rest.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "jit/source.h"

namespace ds_jit::extension {

// A bridge has a variable of this name and then each function's. It holds the address to call, or
// null if CUDA has no such function.
inline constexpr std::string_view kBridgePrefix = "ds_jit_bridge_";

jit::Source bridge_for(const std::set<std::string>& functions);

}  // namespace ds_jit::extension
