// Provides the helpers that every part of the extension module ds_jit._core uses to call Python.
#pragma once

#include <pybind11/pybind11.h>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::python {

namespace py = pybind11;

inline std::string type_name_of(py::handle object) {
  return py::type::handle_of(object).attr("__name__").cast<std::string>();
}

// Decodes UTF-8 and replaces invalid bytes, since a message may quote a path or a source line in
// another encoding.
inline py::object lenient_text(std::string_view text) {
  return py::reinterpret_steal<py::object>(
      PyUnicode_DecodeUTF8(std::to_address(text.begin()), std::ssize(text), "replace"));
}

// Creates `instance` on first use, under the GIL. `make` may release the GIL, so racing threads may
// each create one, and the extra ones leak. std::call_once would not do: an exception inside it
// aborts a module that links libgcc statically.
template <class Value, class Make>
Value& made_once(Value*& instance, const Make& make) {
  // Out of line, so that what remains is short enough for every caller to inline.
  const auto create = [&]() __attribute__((noinline)) { instance = new Value(make()); };
  if (instance == nullptr) create();
  return *instance;
}

// For names looked up on every launch.
inline py::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

// Takes over the result of a call to Python's C interface, and throws if there is none.
inline py::object result_of(PyObject* result) {
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline py::object call_method(py::handle object, py::handle name) {
  return result_of(PyObject_CallMethodNoArgs(object.ptr(), name.ptr()));
}

// Enters a Python context manager and exits it on destruction, like a `with` block.
class PythonContext {
 public:
  explicit PythonContext(py::object manager) : manager_(std::move(manager)) {
    manager_.attr("__enter__")();
  }
  PythonContext(const PythonContext&) = delete;
  PythonContext& operator=(const PythonContext&) = delete;
  ~PythonContext() {
    Py_XDECREF(PyObject_CallMethod(manager_.ptr(), "__exit__", "OOO", Py_None, Py_None, Py_None));
  }

 private:
  py::object manager_;
};

}  // namespace ds_jit::python
