// Borrows torch's cuBLAS handle.
#pragma once

#include <functional>

#include "runtime/launch/host.h"

namespace ds_jit::python {

// Implements Host::with_cublas.
void with_torch_cublas(int gpu, const std::function<void(const runtime::Host::Cublas&)>& work);

}  // namespace ds_jit::python
