// Gives nvcc's result when a floating-point number does not fit the integer that it is cast to.
//
// C++ leaves that undefined, and LLVM then drops whatever depends on it. Kernels do write
// `int best = 1e10` or `T best = -INFINITY`, since the GPU's instruction saturates.
#pragma once

#include <string>

namespace ds_jit::extension {

// For the IR of -fno-strict-float-cast-overflow, whose own casts would take seven instructions.
std::string with_casts_of_the_gpu(std::string ir);

}  // namespace ds_jit::extension
