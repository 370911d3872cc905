// Splits a preprocessed .cu file into the half that Clang compiles and the half that NVRTC does.
// Each keeps its own functions, and those types and constants that they name.
#pragma once

#include <string>
#include <string_view>

#include "jit/extension/tokens.h"

namespace ds_jit::jit {

// The text without its device code. Each kernel stays, with an empty body, so that Clang makes the
// function which launches it. Throws CompileError for a __device__ lambda.
std::string host_half(std::string_view preprocessed);

struct DeviceHalf {
  Tokens tokens;
  bool kernel_is_overloaded;
};

// `kernel` is `full_name` without its namespace and arguments. The other kernels are left out.
DeviceHalf device_half(std::string_view preprocessed, std::string_view kernel,
                       std::string_view full_name);

}  // namespace ds_jit::jit
