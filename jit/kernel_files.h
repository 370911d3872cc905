#pragma once

#include <string>
#include <string_view>

#include "jit/source.h"

// The contents of kernels_src/, embedded at build time.
namespace ds_jit::jit {

// `ds_jit/kernel.h` and all that it includes.
Files builtin_headers();

// One shipped file as a program, with the headers of its folder.
Source shipped_source(std::string_view folder, const std::string& file);

}  // namespace ds_jit::jit
