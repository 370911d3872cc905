// Multiplies matrices with the cuBLAS library and handle of the framework. Calling cuBLAS directly
// lets float32 use tensor cores, as DeepSpeed's own build does, without changing a process-wide
// setting.
#pragma once

#include "runtime/launch/host.h"

namespace ds_jit::runtime {

// Whether float32 operands may be rounded to TF32, on GPUs whose tensor cores take it.
enum class Tf32 : bool { kForbidden, kAllowed };

// output = scale * left * right, for matrices or stacks of them whose rows or columns are
// contiguous.
void multiply(Host& host, const Array& left, const Array& right, float scale, const Array& output,
              Tf32 tf32 = Tf32::kAllowed);

}  // namespace ds_jit::runtime
