#include "python/bindings/torch/launch_arguments.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/dlpack.h"

namespace ds_jit::python {
namespace {

using runtime::Argument;
using runtime::Number;

std::string repr_of(py::handle object) { return py::repr(object); }

template <class Result = Number>
Result read_integer(py::handle object, const ArgumentName& name) {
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

// This takes NumPy's scalars too.
std::optional<Number> read_number(py::handle object, const ArgumentName& name) {
  const py::module_ numbers = py::module_::import("numbers");
  if (py::detail::make_caster<bool> truth; truth.load(object, false))
    return static_cast<bool>(truth);
  if (py::isinstance(object, numbers.attr("Integral"))) return read_integer(object, name);
  if (py::isinstance(object, numbers.attr("Real"))) return object.cast<double>();
  return std::nullopt;
}

// Nested tuples stand for nested structs and arrays, and a complex number for its two parts.
void flatten(py::handle object, const ArgumentName& name, std::vector<Number>& members,
             int depth = 0) {
  constexpr int kDeepest = 16;
  if (py::isinstance<py::tuple>(object) && depth < kDeepest) {
    for (const py::handle item : object) flatten(item, name, members, depth + 1);
  } else if (const auto number = read_number(object, name)) {
    members.push_back(*number);
  } else if (py::isinstance(object, py::module_::import("numbers").attr("Complex"))) {
    for (const char* part : {"real", "imag"})
      members.emplace_back(object.attr(part).cast<double>());
  } else {
    fail<TypeError>(
        "{} {} a {}; pass {}", name.text(), depth == 0 ? "is" : "holds", type_name_of(object),
        depth == 0 ? "a tensor, a DLPack array, a number, None, or a tuple or a record for a struct"
                   : "a tuple of numbers, or a NumPy record");
  }
}

bool is_numpy_scalar(py::handle object) {
  static const py::handle name = interned("numpy");
  static const py::handle generic = interned("generic");
  const py::handle numpy = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
  return numpy && !numpy.is_none() && py::isinstance(object, numpy.attr(generic));
}

// A NumPy array of records has __dlpack__, which then refuses it. NumPy 2.6's scalars have it too.
bool is_array(py::handle object) {
  const py::object dtype = py::getattr(object, "dtype", py::none());
  return py::hasattr(object, "__dlpack__") && py::getattr(dtype, "names", py::none()).is_none() &&
         !is_numpy_scalar(object);
}

bool is_record(py::handle object) {
  return PyObject_CheckBuffer(object.ptr()) != 0 &&
         !py::isinstance(object, py::module_::import("numbers").attr("Number"));
}

std::int64_t read_count(py::handle object, std::string_view what, std::int64_t least,
                        std::int64_t most) {
  if (PyIndex_Check(object.ptr()) == 0) {
    fail<TypeError>("{} is {}; give an int", what, repr_of(object));
  }
  const Number number = read_integer(object, {.name = what});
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

runtime::Indices read_sizes(const py::tuple& sizes) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  if (sizes.empty() || sizes.size() > detail::kMaxRank) {
    fail<ValueError>("the shape is {}; give one to {} ints", repr_of(sizes), detail::kMaxRank);
  }
  std::array<std::int64_t, detail::kMaxRank> shape{};
  std::int64_t count = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    shape[axis] =
        read_count(sizes[axis], "a size of the shape", 0, kMost / std::max<std::int64_t>(count, 1));
    count *= shape[axis];
  }
  return {.count = count, .shape = runtime::Extents(std::span(shape).first(sizes.size()))};
}

}  // namespace

LaunchShape read_shape(py::handle object, bool takes_shape) {
  if (takes_shape && (py::isinstance<py::tuple>(object) || py::isinstance<py::list>(object))) {
    return read_sizes(py::reinterpret_borrow<py::object>(object));
  }
  if (py::isinstance<py::tuple>(object))
    return read_grid(py::reinterpret_borrow<py::tuple>(object));
  return runtime::Indices{read_count(object, "count", 0, std::numeric_limits<std::int64_t>::max())};
}

LaunchArguments::LaunchArguments(std::span<PyObject* const> objects, std::string_view kernel,
                                 std::optional<void*> stream) {
  const auto read = [&](py::handle object, const ArgumentName& name) -> Argument {
    if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
    if (PyLong_Check(object.ptr())) return read_integer<Argument>(object, name);
    if (PyFloat_CheckExact(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
    if (object.is_none()) return nullptr;
    if (TorchApi::is_imported() && is_tensor(object)) return view_any_tensor(object, name);
    if (!is_array(object)) {
      const std::optional<Number> number = read_number(object, name);
      if (!number) return read_struct(object, name);
      return std::visit([](auto value) { return Argument(value); }, *number);
    }
    const ForeignArray array(object, name, torch_host(), stream);
    capsules.push_back(array.capsule);
    return array.view;
  };
  values.reserve(objects.size());
  for (PyObject* object : objects) {
    values.push_back(read(object, {.name = kernel, .index = std::ssize(values), .numbered = true}));
  }
}

Argument LaunchArguments::read_struct(py::handle object, const ArgumentName& name) {
  if (!is_record(object)) {
    flatten(object, name, tuples_.emplace_back());
    return runtime::Members(tuples_.back());
  }
  auto [bytes, fields] = read_record(object, name);
  std::byte* copy = records_.allocate(bytes.size());
  std::memcpy(copy, bytes.data(), bytes.size());
  return runtime::Record{{copy, bytes.size()}, *fields_.emplace_back(std::move(fields))};
}

}  // namespace ds_jit::python
