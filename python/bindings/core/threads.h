// Makes calls into ds_jit safe with respect to Python's other threads, signals, forks and exit.
#pragma once

#include <functional>

#include "python/bindings/core/python.h"

namespace ds_jit::python {

// Call once, as the module is imported.
void guard_exit_and_forks();

// One of these must exist for the whole of any call that may release the GIL, which includes any
// call to torch.
//
// When a daemon thread asks for the GIL during exit, Python ends it by unwinding its stack, and
// that aborts the process if the stack has C++ frames. So exit first waits for these calls to end,
// and each of their threads then sleeps forever.
class ActiveCall {
 public:
  ActiveCall();
  ActiveCall(const ActiveCall&) = delete;
  ActiveCall& operator=(const ActiveCall&) = delete;
  ~ActiveCall();
};

// What check_interrupt throws to end a daemon thread's wait. It never reaches Python.
struct ProcessIsExiting : std::exception {};

// Whether every atexit function has run.
bool is_exiting();

// Never returns if exit has taken the GIL away for good.
void before_taking_gil();

// Releases the GIL while `work` runs. Call it only within an ActiveCall.
void without_gil(const std::function<void()>& work);

// Runs `work` with the GIL, which this thread may or may not hold already.
void with_gil(const std::function<void()>& work);

// For long waits: runs Python's signal handlers and throws what they raise, or ProcessIsExiting.
void check_interrupt();

// Runs the body of a function that Python calls through its C API, and converts C++ exceptions to
// Python ones.
template <class Work>
PyObject* called_from_python(const Work& work) {
  const ActiveCall call;
  try {
    return work().release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::exception&) {
    py::detail::try_translate_exceptions();
  }
  return nullptr;
}

}  // namespace ds_jit::python
