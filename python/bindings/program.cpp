// Users' own kernels: Source.kernel(name)[configuration](arguments).

#include <pybind11/stl.h>

#include <format>
#include <limits>
#include <memory>
#include <variant>

#include "base/error.h"
#include "python/bindings/torch_bridge.h"
#include "runtime/kernel.h"

namespace ds_jit::python {
namespace {

using runtime::Argument;
using runtime::Kernel;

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

Argument read_argument(py::handle object, const ArgumentName& name) {
  if (is_tensor(object)) return view_tensor(object, name);
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (PyLong_Check(object.ptr())) return read_integer(object, name);
  if (object.is_none()) return nullptr;

  // NumPy's scalars register as these.
  const py::module_ numbers = py::module_::import("numbers");
  if (py::isinstance(object, numbers.attr("Integral"))) return read_integer(object, name);
  if (py::isinstance(object, numbers.attr("Real"))) return object.cast<double>();
  fail<TypeError>("{} is a {}; pass a torch.Tensor, a number or None", name.text(),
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
  const bool several = py::isinstance<py::tuple>(object) || py::isinstance<py::list>(object);
  const py::tuple numbers = several ? py::tuple(py::reinterpret_borrow<py::object>(object))
                                    : py::tuple(py::make_tuple(object));
  if (numbers.empty() || numbers.size() > 3) {
    fail<ValueError>("{} is {}; give one to three ints", what, repr_of(object));
  }
  std::array<unsigned, 3> extents{1, 1, 1};
  for (size_t axis = 0; axis < numbers.size(); ++axis) {
    extents[axis] = static_cast<unsigned>(read_count(numbers[axis], what, least, kLargestExtent));
  }
  return extents;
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
  if (parts.size() > 3 && !parts[3].is_none()) {
    // Not a bare handle: the driver crashes on a wrong one.
    if (!py::hasattr(parts[3], "cuda_stream")) {
      fail<TypeError>("stream is {}; give a torch.cuda.Stream or None", repr_of(parts[3]));
    }
    grid.stream = PyLong_AsVoidPtr(parts[3].attr("cuda_stream").ptr());
  }
  return grid;
}

// What `kernel[...]` gives.
struct Launch {
  Launch(std::shared_ptr<const Kernel> target, py::handle configuration)
      : kernel(std::move(target)) {
    if (py::isinstance<py::tuple>(configuration)) {
      shape = read_grid(py::reinterpret_borrow<py::tuple>(configuration));
    } else {
      shape = runtime::Indices{
          .count = read_count(configuration, "count", 0, std::numeric_limits<std::int64_t>::max())};
    }
  }

  void run(const py::args& objects) const {
    std::vector<Argument> arguments;
    arguments.reserve(objects.size());
    for (const py::handle object : objects) {
      arguments.push_back(read_argument(
          object, {.name = kernel->name(), .index = std::ssize(arguments), .numbered = true}));
    }
    std::visit([&](const auto& how) { kernel->launch(torch_host(), how, arguments); }, shape);
  }

  std::shared_ptr<const Kernel> kernel;
  std::variant<runtime::Indices, runtime::Grid> shape;
};

std::shared_ptr<jit::Source> make_source(std::string name, std::string text,
                                         std::map<std::string, std::string> defines,
                                         jit::Files headers, std::vector<std::string> options) {
  auto source = std::make_shared<jit::Source>(std::move(name), std::move(text), std::move(defines),
                                              std::move(headers), std::move(options));
  jit::validate(*source);
  return source;
}

}  // namespace

void bind_program(py::module_& module) {
  module.attr("MAX_SOURCE_BYTES") = jit::kMaxSourceBytes;

  py::class_<Launch>(module, "Launch").def("__call__", &Launch::run);

  py::class_<Kernel, std::shared_ptr<Kernel>>(module, "Kernel")
      .def("__getitem__", [](std::shared_ptr<Kernel> kernel,
                             py::handle shape) { return Launch(std::move(kernel), shape); })
      .def("__call__",
           [](const Kernel& kernel, const py::args&, const py::kwargs&) {
             fail<TypeError>("say how much to launch: {0}[count](...) or {0}[grid, block](...)",
                             kernel.name());
           })
      .def("__repr__",
           [](const Kernel& kernel) { return std::format("<ds_jit kernel {}>", kernel.name()); })
      .attr("__iter__") = py::none();  // Or Python would iterate by indexing, for ever.

  py::class_<jit::Source, std::shared_ptr<jit::Source>>(module, "Source")
      .def(py::init(&make_source))
      .def("kernel", [](std::shared_ptr<jit::Source> source, std::string name) {
        return std::make_shared<Kernel>(std::move(source), std::move(name));
      });
}

}  // namespace ds_jit::python
