// The contents of kernels_src/, which the build embeds in the library as text.
#pragma once

#include <string_view>

#include "jit/source.h"
#include "jit/target.h"

namespace ds_jit::jit {

// What any program may include: <ds_jit/kernel.h> with its parts, and stand-ins for the C headers
// that kernels commonly use, both as <stdint.h> and as <cstdint>.
Files provided_headers(Backend backend);

// One shipped file as a program, by its path in the repository. It gets the headers that it really
// includes and no others, so that an edit to a header changes only the keys that it concerns.
Source shipped_source(std::string_view path, Backend backend);

}  // namespace ds_jit::jit
