// Implements `kernel[shape](arguments)` directly on Python's C API, because pybind11's dispatch
// would cost more than all the rest of a launch.
#pragma once

#include "python/bindings/core/python.h"
#include "python/bindings/core/user_kernel.h"

namespace ds_jit::python {

void bind_program(py::module_& module);
void bind_launch(py::module_& module);

// The `[]` slot of a type that wraps a UserKernel. It returns the callable that launches.
PyObject* configure_launch(PyObject* kernel, PyObject* shape);

}  // namespace ds_jit::python
