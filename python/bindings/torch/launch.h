#pragma once

#include "python/bindings/core/python.h"
#include "python/bindings/torch/user_kernel.h"

// `kernel[shape](arguments)`, on Python's C interface: pybind11's dispatch would cost more than all
// the rest of a launch.
namespace ds_jit::python {

void bind_program(py::module_& module);
void bind_launch(py::module_& module);

// The `[]` slot of a type that wraps a UserKernel. It gives the callable.
PyObject* configure_launch(PyObject* kernel, PyObject* shape);

}  // namespace ds_jit::python
