// Answers an extension's questions about its surroundings, by asking ds_jit.cpp_extension._cuda.
#pragma once

#include "extension/compile/environment.h"

namespace ds_jit::python {

const ds_jit::extension::Environment& extension_environment();

// A destructor may be the first to call one of CUDA's functions, when Python can no longer import.
void remember_cuda_for_exit();

}  // namespace ds_jit::python
