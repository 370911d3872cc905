#include "python/bindings/torch/launch_arguments.h"

#include <limits>

#include "base/error.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/dlpack.h"

namespace ds_jit::python {
namespace {

using runtime::Argument;

std::string repr_of(py::handle object) { return py::repr(object); }

Argument read_integer(py::handle object, const ArgumentName& name) {
  const auto integer = py::reinterpret_steal<py::object>(PyNumber_Index(object.ptr()));
  if (!integer) throw py::error_already_set();
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow == 0) return value;
  const std::uint64_t large = PyLong_AsUnsignedLongLong(integer.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  fail<ValueError>("{} does not fit in 64 bits; pass a smaller int, or a float", name.text());
}

// NumPy's scalars, for one.
Argument read_other_number(py::handle object, const ArgumentName& name) {
  const py::module_ numbers = py::module_::import("numbers");
  if (py::isinstance(object, numbers.attr("Integral"))) return read_integer(object, name);
  if (py::isinstance(object, numbers.attr("Real"))) return object.cast<double>();
  if (py::detail::make_caster<bool> numpy_bool; numpy_bool.load(object, false)) {
    return static_cast<bool>(numpy_bool);
  }
  fail<TypeError>("{} is a {}; pass a tensor, a DLPack array, a number or None", name.text(),
                  type_name_of(object));
}

std::int64_t read_count(py::handle object, std::string_view what, std::int64_t least,
                        std::int64_t most) {
  if (PyIndex_Check(object.ptr()) == 0) {
    fail<TypeError>("{} is {}; give an int", what, repr_of(object));
  }
  const Argument number = read_integer(object, {.name = what});
  const auto* value = std::get_if<std::int64_t>(&number);
  if (value == nullptr || *value < least || *value > most) {
    fail<ValueError>("{} is {}; give {} to {}", what, repr_of(object), least, most);
  }
  return *value;
}

constexpr std::int64_t kLargestExtent = std::numeric_limits<std::int32_t>::max();

std::array<unsigned, 3> read_extents(py::handle object, std::string_view what, int least) {
  const auto read = [&](py::handle number) {
    return static_cast<unsigned>(read_count(number, what, least, kLargestExtent));
  };
  if (!py::isinstance<py::tuple>(object) && !py::isinstance<py::list>(object)) {
    return {read(object), 1, 1};
  }
  const py::tuple numbers = py::reinterpret_borrow<py::object>(object);
  if (numbers.empty() || numbers.size() > 3) {
    fail<ValueError>("{} is {}; give one to three ints", what, repr_of(object));
  }
  std::array<unsigned, 3> extents{1, 1, 1};
  for (size_t axis = 0; axis < numbers.size(); ++axis) extents[axis] = read(numbers[axis]);
  return extents;
}

// Not a bare handle: the driver crashes on a wrong one.
void* read_stream(py::handle stream) {
  if (py::hasattr(stream, "cuda_stream")) {
    return reinterpret_cast<void*>(stream.attr("cuda_stream").cast<std::uintptr_t>());
  }
  if (py::hasattr(stream, "__cuda_stream__")) {
    return reinterpret_cast<void*>(
        stream.attr("__cuda_stream__")().cast<std::pair<int, std::uintptr_t>>().second);
  }
  fail<TypeError>("stream is {}; give a torch.cuda.Stream or None", repr_of(stream));
}

runtime::Grid read_grid(const py::tuple& parts) {
  if (parts.size() < 2 || parts.size() > 4) {
    fail<TypeError>(
        "launch as kernel[count], or kernel[grid, block, shared_bytes, stream] where "
        "the last two are optional");
  }
  runtime::Grid grid{.geometry = {.grid = read_extents(parts[0], "grid", 0),
                                  .block = read_extents(parts[1], "block", 1)}};
  if (parts.size() > 2) {
    grid.geometry.shared_bytes =
        static_cast<unsigned>(read_count(parts[2], "shared_bytes", 0, kLargestExtent));
  }
  if (parts.size() > 3 && !parts[3].is_none()) grid.stream = read_stream(parts[3]);
  return grid;
}

}  // namespace

LaunchShape read_shape(py::handle object) {
  if (py::isinstance<py::tuple>(object))
    return read_grid(py::reinterpret_borrow<py::tuple>(object));
  return runtime::Indices{read_count(object, "count", 0, std::numeric_limits<std::int64_t>::max())};
}

LaunchArguments::LaunchArguments(std::span<PyObject* const> objects, std::string_view kernel,
                                 std::optional<void*> stream) {
  const auto read = [&](py::handle object, const ArgumentName& name) -> Argument {
    if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
    if (PyLong_Check(object.ptr())) return read_integer(object, name);
    if (PyFloat_CheckExact(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
    if (object.is_none()) return nullptr;
    if (TorchApi::is_installed() && is_tensor(object)) return view_tensor(object, name);
    if (!py::hasattr(object, "__dlpack__")) return read_other_number(object, name);
    const ForeignArray array(object, name, torch_host(), stream);
    capsules.push_back(array.capsule);
    return array.view;
  };
  values.reserve(objects.size());
  for (PyObject* object : objects) {
    values.push_back(read(object, {.name = kernel, .index = std::ssize(values), .numbered = true}));
  }
}

}  // namespace ds_jit::python
