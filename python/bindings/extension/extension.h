// The part of ds_jit._core behind ds_jit.cpp_extension.
#pragma once

#include "extension/load/extension.h"
#include "python/bindings/core/python.h"

namespace ds_jit::python {

void bind_extension(py::module_& module);
void bind_inductor(py::module_& module);

// Linked at the first call.
const ds_jit::extension::SupportLibrary& support_library();

}  // namespace ds_jit::python
