// Carries objects and errors between Python and an extension, and keeps track of the GIL.
#pragma once

#include <optional>
#include <utility>

#include "extension/abi.h"
#include "python/bindings/core/python.h"

namespace ds_jit::python::extension {

inline abi::Object* for_extension(py::handle object) { return object.ptr(); }

// Null stands for None.
inline py::handle for_python(abi::Object* object) { return object == nullptr ? Py_None : object; }

// Returns the value, or raises the error.
py::object take(abi::Result result);

// The module ds_jit.cpp_extension._helpers.
py::handle helpers();

// Notes for a scope whether this thread has the GIL while it runs an extension's code. Asking
// Python would take much of the time of a short call.
class GilNote {
 public:
  explicit GilNote(bool is_held) : before_(std::exchange(is_known_held, is_held)) {}
  GilNote(const GilNote&) = delete;
  GilNote& operator=(const GilNote&) = delete;
  ~GilNote() { is_known_held = before_; }

  static inline thread_local bool is_known_held = false;

 private:
  bool before_;
};

// Holds the GIL for a scope.
class WithGil {
 public:
  WithGil() {
    if (!GilNote::is_known_held) state_ = PyGILState_Ensure();
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() {
    if (state_) PyGILState_Release(*state_);
  }

 private:
  std::optional<PyGILState_STATE> state_;
};

abi::Object* current_exception_for_extension();

// Destructors of static objects run once this is set. They may still use CUDA and guard a GPU.
inline bool is_after_python = false;

// Runs the body of an import. An exception cannot pass through the extension's frames, and Python's
// record of one would be lost with the state of a thread that is not Python's.
template <class Work>
// NOLINTNEXTLINE(bugprone-exception-escape): only if Python cannot even make an exception.
abi::Result for_result(const Work& work) noexcept {
  if (is_after_python) return {};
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
