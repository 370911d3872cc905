// The one edit that is made to a source: Visual Studio formats a launch as `<< <a, b >> >`, which
// nvcc accepts and Clang does not.
#pragma once

#include <string>

namespace ds_jit::extension {

// Every other character keeps its line.
std::string with_chevrons_joined(std::string text);

}  // namespace ds_jit::extension
