#pragma once

#include <pybind11/pybind11.h>

#include "base/error.h"
#include "base/text.h"
#include "cache/pack.h"
#include "runtime/loader.h"

// The parts of the extension module ds_jit._core.
namespace ds_jit::python {

namespace py = pybind11;

// The process's one loader. It needs no torch.
runtime::Loader& loader();

inline std::string type_name_of(py::handle object) {
  return py::type::handle_of(object).attr("__name__").cast<std::string>();
}

// A message may quote a path or a source line that is not UTF-8.
inline py::object lenient_text(std::string_view text) {
  return py::reinterpret_steal<py::object>(
      PyUnicode_DecodeUTF8(std::to_address(text.begin()), std::ssize(text), "replace"));
}

py::dict to_dict(const cache::PackWriter::Written& pack);

void bind_cache(py::module_& module);
void bind_prewarm(py::module_& module);
void bind_loader(py::module_& module);
void bind_program(py::module_& module);
void bind_ops(py::module_& module);

}  // namespace ds_jit::python
