// Gives access to the files of kernels_src/, which the build embeds in the library as text.
#pragma once

#include <string_view>

#include "jit/source.h"
#include "jit/target.h"

namespace ds_jit::jit {

// What any program may include: <ds_jit/kernel.h> with its parts, and stand-ins for the C headers
// that kernels commonly use, both as <stdint.h> and as <cstdint>.
Files provided_headers(Backend backend);

// Returns one of ds_jit's own kernel files as a program, given its path in the repository. The
// program gets only the headers that it includes, so editing a header changes only the cache keys
// of the kernels that use it.
Source shipped_source(std::string_view path, Backend backend);

}  // namespace ds_jit::jit
