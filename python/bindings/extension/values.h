// Converts between Python's objects and the values and results that an extension deals in.
#pragma once

#include <ds_jit/extension/abi.h>

#include "python/bindings/core/python.h"

namespace ds_jit::python::extension {

inline abi::Object* for_extension(py::handle object) {
  return reinterpret_cast<abi::Object*>(object.ptr());
}

// Null stands for None.
inline py::handle for_python(abi::Object* object) {
  return object == nullptr ? Py_None : reinterpret_cast<PyObject*>(object);
}

// Returns the value, or raises the error.
py::object take(abi::Result result);

// The module ds_jit.cpp_extension._helpers.
py::handle helpers();

py::object object_of(const abi::Value& value);
bool read_value(py::handle object, abi::Kind kind, bool convert, abi::Value& value);
void read_facts(py::handle tensor, abi::TensorFacts& facts);

// Holds the GIL for a scope. The thread usually has it already.
class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_Ensure();
};

abi::Object* current_exception_for_extension();

// Runs the body of an import. An exception cannot pass through the extension's frames, and Python's
// record of one would be lost with the state of a thread that is not Python's.
template <class Work>
abi::Result for_result(const Work& work) noexcept {
  const WithGil gil;
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return {};
    } else {
      return {for_extension(py::object(work()).release()), nullptr};
    }
  } catch (const std::exception&) {
    return {nullptr, current_exception_for_extension()};
  }
}

}  // namespace ds_jit::python::extension
