// The part of ds_jit._core behind ds_jit.cpp_extension.
#pragma once

#include "python/bindings/core/python.h"

namespace ds_jit::python {

void bind_extension(py::module_& module);

}  // namespace ds_jit::python
