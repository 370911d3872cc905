#pragma once

#include <pybind11/pybind11.h>

#include "runtime/loader.h"

// The parts of the extension module ds_jit._core.
namespace ds_jit::python {

namespace py = pybind11;

// The process's one loader. It needs no torch.
runtime::Loader& loader();

inline std::string type_name_of(py::handle object) {
  return py::type::handle_of(object).attr("__name__").cast<std::string>();
}

void bind_loader(py::module_& module);
void bind_program(py::module_& module);
void bind_ops(py::module_& module);

}  // namespace ds_jit::python
