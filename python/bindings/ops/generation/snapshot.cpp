#include "python/bindings/ops/generation/snapshot.h"

#include <utility>

namespace ds_jit::python::generation {

Snapshot::Snapshot(std::vector<py::dict> dicts) : dicts_(std::move(dicts)) {
  for (const py::dict& dict : dicts_) {
    const py::list values = result_of(PyDict_Values(dict.ptr()));
    sizes_.push_back(std::ssize(values));
    for (const py::handle value : values) {
      const bool has_placement = is_tensor(value);
      if (has_placement) placements_.push_back(placement_of(value.ptr()));
      values_.push_back(py::reinterpret_borrow<py::object>(has_placement ? py::handle() : value));
    }
  }
}

bool Snapshot::is_current() const {
  auto expected = values_.begin();
  auto placement = placements_.begin();
  for (size_t i = 0; i < dicts_.size(); ++i) {
    PyObject* const dict = dicts_[i].ptr();
    if (PyDict_GET_SIZE(dict) != sizes_[i]) return false;
    Py_ssize_t position = 0;
    for (Py_ssize_t left = sizes_[i]; left > 0; --left, ++expected) {
      PyObject* value = nullptr;
      if (PyDict_Next(dict, &position, nullptr, &value) == 0) return false;
      if (*expected ? value != expected->ptr() : placement_of(value) != *placement++) return false;
    }
  }
  return true;
}

Snapshot::Placement Snapshot::placement_of(PyObject* tensor) try {
  const auto held = py::reinterpret_borrow<py::object>(tensor);
  const runtime::Tensor view = view_tensor(held, {"a parameter"});
  return {view.data, Py_TYPE(tensor), view.length, view.layout.order, view.dtype, view.device};
} catch (const Error&) {  // No kernel can use it, as long as it stays like this.
  return {};
}

}  // namespace ds_jit::python::generation
