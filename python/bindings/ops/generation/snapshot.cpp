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

Snapshot::Snapshot(const py::sequence& objects, const std::vector<py::dict>& dicts,
                   py::handle ignored, const py::sequence& bindings) {
  for (const py::object object : objects) {
    instances_.push_back({object, kept(py::type::handle_of(object))});
  }
  for (const py::dict& dict : dicts) record(dict, ignored);
  for (const py::object pair : bindings) {
    auto [scope, name] = pair.cast<std::pair<py::object, py::str>>();
    bindings_.emplace_back(std::move(scope), std::move(name));
  }
}

void Snapshot::record(const py::dict& dict, py::handle ignored) {
  const size_t earlier = entries_.size();
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t next = 0; PyDict_Next(dict.ptr(), &next, &key, &value) != 0;) {
    if (ignored.contains(py::handle(key))) continue;
    const bool has_placement = is_tensor(value);
    entries_.push_back({next - 1, has_placement ? py::object() : kept(value)});
    if (has_placement) placements_.push_back(placement_of(value));
  }
  dicts_.push_back({dict, PyDict_GET_SIZE(dict.ptr()), entries_.size() - earlier});
}

bool Snapshot::is_current() const {
  const auto has_its_class = [](const Instance& each) {
    return py::type::handle_of(each.object).is(each.type);
  };
  return std::ranges::all_of(instances_, has_its_class) &&
         std::ranges::all_of(bindings_, &Binding::holds) && dicts_are_current();
}

bool Snapshot::dicts_are_current() const {
  auto entry = entries_.begin();
  auto placement = placements_.begin();
  for (const auto& [dict, size, entries] : dicts_) {
    if (PyDict_GET_SIZE(dict.ptr()) != size) return false;
    for (size_t left = entries; left > 0; --left, ++entry) {
      Py_ssize_t position = entry->position;
      PyObject* value = nullptr;
      if (PyDict_Next(dict.ptr(), &position, nullptr, &value) == 0) return false;
      const py::object& expected = entry->value;
      if (expected ? value != expected.ptr() : placement_of(value) != *placement++) return false;
    }
  }
  return true;
}

Snapshot::Binding::Binding(py::object scope, py::object name)
    : scope_(std::move(scope)),
      name_(std::move(name)),
      value_(kept(look_up())),
      code_(kept(code_of(value_.ptr()))),
      class_version_(as_class() == nullptr ? 0 : as_class()->tp_version_tag) {}

bool Snapshot::Binding::holds() const {
  const bool is_untouched = class_version_ != 0 && as_class()->tp_version_tag == class_version_;
  return (is_untouched || look_up() == value_.ptr()) &&
         (!code_ || code_of(value_.ptr()) == code_.ptr());
}

PyTypeObject* Snapshot::Binding::as_class() const {
  return PyType_Check(scope_.ptr()) ? reinterpret_cast<PyTypeObject*>(scope_.ptr()) : nullptr;
}

PyObject* Snapshot::Binding::look_up() const {
  return as_class() == nullptr ? PyDict_GetItem(scope_.ptr(), name_.ptr())
                               : _PyType_Lookup(as_class(), name_.ptr());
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
