// pybind11's functions, conversions, arrays and exceptions, as for the real library.

#include <pybind11/chrono.h>
#include <pybind11/complex.h>
#include <pybind11/eval.h>
#include <pybind11/functional.h>
#include <pybind11/iostream.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <atomic>
#include <numeric>
#include <sstream>

namespace py = pybind11;
using namespace py::literals;

void bind_classes(py::module_& m);

namespace {

struct Celsius {
  long degrees;
};

struct OwnError : std::runtime_error {
  using runtime_error::runtime_error;
};
struct Status {
  int code;
};

int freed = 0;
std::atomic<int> arrived;

template <class Type>
Type echo(Type value) {
  return value;
}

}  // namespace

namespace pybind11::detail {
template <>
struct type_caster<Celsius> {
  PYBIND11_TYPE_CASTER(Celsius, const_name("Celsius"));

  bool load(handle source, bool /*convert*/) {
    PyObject* number = PyNumber_Long(source.ptr());
    if (number == nullptr) return PyErr_Clear(), false;
    value.degrees = PyLong_AsLong(number);
    Py_DECREF(number);
    return true;
  }
  static handle cast(Celsius source, return_value_policy /*policy*/, handle /*parent*/) {
    const std::string text = std::to_string(source.degrees) + " C";
    return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "strict");
  }
};
}  // namespace pybind11::detail

static void bind_conversions(py::module_& m) {
  m.def("int8", echo<int8_t>).def("uint64", echo<uint64_t>).def("float32", echo<float>);
  m.def("boolean", echo<bool>).def("char", echo<char>).def("char32", echo<char32_t>);
  m.def("string", echo<std::string>).def("utf16", echo<std::u16string>);
  m.def("text", [](const char* text) { return text != nullptr ? std::string(text) : "null"; });
  m.def("not_utf8", [] { return std::string("\xff"); });
  m.def("complex", echo<std::complex<float>>).def("pointer", echo<void*>);
  m.def("vector", echo<std::vector<int>>).def("bits", echo<std::vector<bool>>);
  m.def("views", echo<std::vector<std::string_view>>).def("array", echo<std::array<int, 2>>);
  m.def("set", echo<std::set<int>>).def("map", echo<std::map<std::string, std::list<double>>>);
  m.def("tuple", echo<std::tuple<int, std::pair<std::string, bool>>>);
  m.def("optional", echo<std::optional<int>>);
  m.def("variant", echo<std::variant<std::monostate, bool, int, std::string>>);
  m.def("duration", echo<std::chrono::milliseconds>);
  m.def("moment", echo<std::chrono::system_clock::time_point>);
  m.def("path", echo<std::filesystem::path>);
  m.def("celsius", echo<std::vector<Celsius>>);
  m.def("pointed", [](const int* number) { return *number; });
  m.def(
      "apply", [](const std::function<int(int, std::string)>& f) { return f ? f(1, "a") : -1; },
      py::call_guard<py::gil_scoped_release>());
  m.def("adder", [](py::object by) {
    return std::function<py::object(py::object)>([by](py::object x) { return x + by; });
  });
}

static void bind_parameters(py::module_& m) {
  m.def(
      "named", [](int a, int b, int c) { return py::make_tuple(a, b, c); }, "Names them.", "a"_a,
      py::pos_only(), "b"_a = 2, py::kw_only(), "c"_a = 3);
  m.def(
      "rest",
      [](int a, const py::args& rest, int b, const py::kwargs& others) {
        return py::make_tuple(a, rest, b, others);
      },
      "a"_a, "b"_a = 0);
  m.def(
      "strict", [](bool truth, const py::object& /*value*/) { return truth; },
      py::arg("truth").noconvert(), py::arg("value").none(false));
  m.def("kind", [](int) { return "int"; }).def("kind", [](double) { return "float"; });
  m.def("kind", [](const py::list&) { return "list"; }).def("kind", [](const py::bytes&) {
    return "bytes";
  });
  m.def("kind", [](bool) { return "bool"; }, py::prepend());
  m.def("float_first", [](double) { return "float"; }).def("float_first", [](int) {
    return "int";
  });
  m.def_submodule("inner", "Inside.").def("one", [] { return 1; });
}

static void bind_objects(py::module_& m) {
  m.def("walk", [](const py::iterable& items) {
    py::list all;
    for (auto& item : items) all.append(item);
    return all;
  });
  m.def("skip", [](py::iterator items) {
    const auto first = py::reinterpret_borrow<py::object>(*items);
    const auto second = py::reinterpret_borrow<py::object>(*++items);
    return py::make_tuple(first, second, ++items == py::iterator::sentinel());
  });
  m.def("inverted", [](const py::dict& given) {
    py::dict result("size"_a = given.size(), "has_a"_a = given.contains("a"));
    for (auto& [key, value] : given) result[value] = key;
    return result;
  });
  m.def("edit", [](py::list items, const py::sequence& others) {
    items[0] = items[1];
    auto copy = items[1];
    copy = "unseen";
    items.insert(0, others[others.size() - 1]);
    for (const auto& other : others) items.append(other.cast<int>() + 1);
    return items[py::slice(1, -1, {})].cast<py::tuple>();
  });
  m.def("forward", [](const py::function& f, const py::tuple& some, const py::dict& named) {
    return f(1, *some, "key"_a = std::vector<int>{2}, **named);
  });
  m.def("builtins", [](const py::object& value) {
    return py::make_tuple(
        py::str(value), py::repr(value), py::int_(value), py::float_(value), py::bool_(value),
        py::hash(value), py::type::of(value), py::isinstance<py::float_>(value),
        py::hasattr(value, "real"), py::getattr(value, "absent", py::none()),
        "{} {x}"_s.format(value, "x"_a = 1), -value * py::int_(2), value < py::int_(3));
  });
  m.def("wrappers", [] {
    py::set some;
    some.add(1);
    py::tuple pair(2);
    pair[0] = py::bytes("a\0b", 3);
    pair[1] = std::string(py::str("é"));
    return py::make_tuple(some, pair, py::bytearray("x", 1), py::ellipsis(), py::list(pair),
                          nullptr);
  });
  m.def("indices", [](const py::slice& part) {
    py::ssize_t start = 0, stop = 0, step = 0, count = 0;
    if (!part.compute(10, &start, &stop, &step, &count)) throw py::error_already_set();
    return std::tuple(start, stop, step, count);
  });
  m.def("as_int", [](py::handle value) { return value.cast<int>(); });
  m.def("as_function", [](const py::object& value) { return py::function(value); });
  m.def("evaluate", [](const py::dict& scope) {
    py::exec("y = x + 1", scope);
    return py::eval("2 * y", scope) + py::module_::import("math").attr("floor")(1.5);
  });
  m.def(
      "show",
      [](const py::object& value) {
        py::print(value, 2, "sep"_a = "-");
        std::cout << value << " é\n";
      },
      py::call_guard<py::scoped_ostream_redirect>());
  m.def("meet", [](int count) {
    const py::gil_scoped_release released;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    for (++arrived; arrived < count;) {
      if (std::chrono::steady_clock::now() > deadline) return false;
    }
    const bool was_released = PyGILState_Check() == 0;
    const py::gil_scoped_acquire acquired;
    return was_released && py::int_(1).cast<bool>();
  });
}

static void bind_errors(py::module_& m) {
  py::register_exception<OwnError>(m, "OwnError", PyExc_ArithmeticError);
  py::register_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const Status&) {
      throw py::value_error("translated twice");
    }
  });
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const Status& status) {
      if (status.code == 0) throw;
      PyErr_Format(PyExc_OSError, "%03d%% %.2s %zd %R", status.code, "abc", -(1L << 40), Py_None);
    }
  });
  m.def(
      "fail",
      [](const std::string& how) {
        if (how == "own") throw OwnError("mine");
        if (how == "status") throw Status{5};
        if (how == "twice") throw Status{0};
        if (how == "key") throw py::key_error("k");
        if (how == "stop") throw py::stop_iteration();
        if (how == "memory") throw std::bad_alloc();
        throw 1;
      },
      py::call_guard<py::gil_scoped_release>());
  m.def("attempt", [](const py::function& f) -> std::string {
    try {
      return f().cast<std::string>();
    } catch (py::error_already_set& error) {
      if (error.matches(PyExc_LookupError)) return error.what();
      if (!error.matches(PyExc_ZeroDivisionError)) throw;
      py::raise_from(error, PyExc_ValueError, "outer");
      throw py::error_already_set();
    }
  });
}

static void bind_arrays(py::module_& m) {
  m.def("facts", [](const py::array& a) {
    return py::make_tuple(std::vector(a.shape(), a.shape() + a.ndim()),
                          std::vector(a.strides(), a.strides() + a.ndim()), a.size(), a.nbytes(),
                          a.dtype().kind(), a.writeable(), a.owndata(),
                          py::isinstance<py::array_t<int64_t>>(a));
  });
  m.def("total", [](const py::array_t<double, py::array::c_style | py::array::forcecast>& a) {
    return std::accumulate(a.data(), a.data() + a.size(), 0.0,
                           [](double sum, double x) { return (10 * sum) + x; });
  });
  m.def(
      "number_cells",
      [](py::array_t<int> a) {
        auto cells = a.mutable_unchecked<2>();
        for (py::ssize_t i = 0; i < cells.shape(0); ++i) {
          for (py::ssize_t j = 0; j < cells.shape(1); ++j)
            cells(i, j) = static_cast<int>((10 * i) + j);
        }
      },
      py::arg().noconvert());
  m.def("at", [](const py::array_t<uint8_t>& a, int i, int j) { return a.at(i, j); });
  m.def("safely", [](const py::array_t<int, 0>& a) { return a; });
  m.def("new_arrays", [] {
    const float numbers[] = {1, 2, 3, 4, 5, 6};
    py::array_t<float> flat(6);
    std::copy_n(numbers, 6, static_cast<float*>(flat.request().ptr));
    flat.resize({3, 2});
    return py::make_tuple(
        flat, py::array_t<float, py::array::f_style>({2, 3}, numbers), py::array(2, numbers),
        py::array_t<float>({2}, {3 * sizeof(float)}, numbers).reshape({1, 2}),
        py::array(py::dtype("int16"), std::vector<int>{0, 2}), py::array_t<std::complex<double>>(),
        py::array(py::buffer_info(numbers, 3)));
  });
  m.def("owned_by_capsule", [] {
    auto* numbers = new int64_t[2]{1, 2};
    const py::capsule owner(numbers, [](void* memory) {
      delete[] static_cast<int64_t*>(memory);
      ++freed;
    });
    return py::array_t<int64_t>(2, numbers, owner);
  });
  m.def("freed", [] { return freed; });
  m.def("first_row",
        [](const py::array_t<double>& a) { return py::array_t<double>(a.shape(1), a.data(), a); });
  m.def("request", [](const py::buffer& memory, bool writable) {
    const py::buffer_info info = memory.request(writable);
    return py::make_tuple(info.shape, info.strides, info.size, info.readonly,
                          info.item_type_is_equivalent_to<int64_t>());
  });
  m.def("view", [] {
    static const short kNumbers[] = {1, 2, 3, 4};
    return py::memoryview::from_buffer(kNumbers, {2}, {2 * sizeof(short)});
  });
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  bind_classes(m);
  bind_conversions(m);
  bind_parameters(m);
  bind_objects(m);
  bind_errors(m);
  bind_arrays(m);
}
