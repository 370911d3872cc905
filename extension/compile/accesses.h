// Makes a kernel read and write memory as nvcc's code does.
//
// Clang copies a float4 in pieces, and keeps a shared array's alignment when a cast gives its
// address a wider type, so a kernel's most careful accesses would take up to eight instructions.
// It also copies a kernel's parameters to the stack, and reads only the lowest bit of a bool.
#pragma once

#include <string>
#include <string_view>

namespace ds_jit::extension {

// For IR that has not been optimised, in which a cast has left its trace.
std::string with_accesses_of_nvcc(std::string_view ir);

}  // namespace ds_jit::extension
