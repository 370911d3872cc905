#include "python/bindings/ops/generation/snapshot.h"

#include <algorithm>
#include <utility>

#include "python/bindings/torch/plain_floats.h"

namespace ds_jit::python::generation {
namespace {

py::object kept(py::handle object) { return py::reinterpret_borrow<py::object>(object); }

PyObject* code_of(PyObject* value) {
  return value != nullptr && PyFunction_Check(value) ? PyFunction_GET_CODE(value) : nullptr;
}

}  // namespace

Snapshot::Snapshot(const py::sequence& objects, std::vector<py::dict> dicts,
                   const py::sequence& bindings)
    : dicts_(std::move(dicts)) {
  for (const py::object object : objects) {
    instances_.push_back({kept(object), kept(py::type::handle_of(object))});
  }
  for (const py::object pair : bindings) {
    const auto [scope, name] = pair.cast<std::pair<py::object, py::str>>();
    Binding& binding = bindings_.emplace_back(Binding{.scope = scope, .name = name});
    binding.value = kept(binding.look_up());
    binding.code = kept(code_of(binding.value.ptr()));
  }
  for (const py::dict& dict : dicts_) {
    const py::list values = result_of(PyDict_Values(dict.ptr()));
    sizes_.push_back(std::ssize(values));
    for (const py::handle value : values) {
      const bool has_placement = is_tensor(value);
      if (has_placement) placements_.push_back(placement_of(value.ptr()));
      values_.push_back(kept(has_placement ? py::handle() : value));
    }
  }
}

bool Snapshot::is_current() const {
  const auto has_its_class = [](const Instance& each) {
    return py::type::handle_of(each.object).is(each.type);
  };
  const auto is_still_bound = [](const Binding& each) {
    PyObject* const value = each.look_up();
    return value == each.value.ptr() && code_of(value) == each.code.ptr();
  };
  return std::ranges::all_of(instances_, has_its_class) &&
         std::ranges::all_of(bindings_, is_still_bound) && dicts_are_current();
}

bool Snapshot::dicts_are_current() const {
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

PyObject* Snapshot::Binding::look_up() const {
  if (!PyType_Check(scope.ptr())) return PyDict_GetItem(scope.ptr(), name.ptr());
  return _PyType_Lookup(reinterpret_cast<PyTypeObject*>(scope.ptr()), name.ptr());
}

Snapshot::Placement Snapshot::placement_of(PyObject* tensor) try {
  const py::object held = kept(tensor);
  runtime::Tensor view;
  std::optional<PlainFloatReader::Shape> unused;
  if (!PlainFloatReader::get().read(tensor, view, unused))
    view = view_tensor(held, {"a parameter"});
  return {view.data, Py_TYPE(tensor), view.length, view.layout.order, view.dtype, view.device};
} catch (const std::invalid_argument&) {  // No kernel can use it, as long as it stays like this.
  return {.type = Py_TYPE(tensor)};
}

}  // namespace ds_jit::python::generation
