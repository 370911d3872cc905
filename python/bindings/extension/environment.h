// Answers an extension's questions about its surroundings, by asking ds_jit.cpp_extension._cuda.
#pragma once

#include "extension/compile/environment.h"

namespace ds_jit::python {

const ds_jit::extension::Environment& extension_environment();

}  // namespace ds_jit::python
