#include "python/bindings/torch/records.h"

#include <pybind11/stl.h>

#include <map>
#include <tuple>
#include <utility>

namespace ds_jit::python {
namespace {

DType dtype_of_field(std::string_view name) {
  if (name == "bytes") return DType::kVoid;
  for (auto i = static_cast<int>(DType::kBool); i <= static_cast<int>(DType::kFloat64); ++i) {
    if (traits_of(static_cast<DType>(i)).name == name) return static_cast<DType>(i);
  }
  return DType::kOther;
}

RecordFields describe_record(const py::memoryview& view, const ArgumentName& name) {
  const py::object fields_of = py::module_::import("ds_jit._records").attr("fields_of");
  auto fields = std::make_shared<std::vector<runtime::Record::Field>>();
  for (const py::handle field : fields_of(view, name.text(), size_t{detail::Parameter::kMaxSize})) {
    auto [path, offset, bytes, dtype] =
        field.cast<std::tuple<std::string, size_t, size_t, std::string>>();
    fields->push_back({std::move(path), offset, bytes, dtype_of_field(dtype)});
  }
  return fields;
}

// Describing takes longer than a launch. NumPy's formats tell its layouts apart, and ctypes' types
// do.
RecordFields fields_of_record(const py::memoryview& view, const ArgumentName& name) {
  constexpr size_t kRemembered = 256;
  struct Known {
    py::object type;  // So that no other gets its address.
    RecordFields fields;
  };
  using Key = std::tuple<PyObject*, std::string, Py_ssize_t, Py_ssize_t>;
  static auto& known = *new std::map<Key, Known>;  // Guarded by the GIL, and outlives Python.

  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
  const py::type type = py::type::of(buffer.obj != nullptr ? buffer.obj : py::handle(Py_None));
  Key key(type.ptr(), buffer.format, buffer.itemsize, buffer.len);
  if (const auto found = known.find(key); found != known.end()) return found->second.fields;
  RecordFields fields = describe_record(view, name);
  if (known.size() >= kRemembered) std::exchange(known, {}).clear();
  known.emplace(std::move(key), Known{type, fields});
  return fields;
}

}  // namespace

CopiedRecord read_record(py::handle object, const ArgumentName& name) {
  const py::memoryview view(py::reinterpret_borrow<py::object>(object));
  RecordFields fields = fields_of_record(view, name);
  return {view.attr("tobytes")().cast<std::string>(), std::move(fields)};
}

}  // namespace ds_jit::python
