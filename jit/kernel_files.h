#pragma once

#include <string>
#include <string_view>

#include "jit/source.h"
#include "jit/target.h"

// The contents of kernels_src/, embedded at build time.
namespace ds_jit::jit {

// `ds_jit/kernel.h` and all that it includes.
Files builtin_headers();

// Stand-ins for the C headers that kernels commonly include, as <stdint.h> and as <cstdint>.
Files standard_headers(Backend backend);

// One shipped file as a program, with the headers of its folder and of gpu/.
Source shipped_source(std::string_view folder, const std::string& file);

}  // namespace ds_jit::jit
