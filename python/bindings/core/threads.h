// How a call into ds_jit gets along with Python's other threads, its signals, forks and its exit.
#pragma once

#include <functional>

#include "python/bindings/core/python.h"

namespace ds_jit::python {

// Call once, as the module is imported.
void guard_exit_and_forks();

// One of these must live for the whole of any call that may give up the GIL, as torch's functions
// do.
//
// Python ends a daemon thread that asks for the GIL during exit by unwinding its stack, which
// aborts the process if C++ is on it. So exit first waits for such calls to end, and each thread
// then sleeps for good.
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

// Lets other threads run meanwhile. Only within an ActiveCall.
void without_gil(const std::function<void()>& work);

// Runs `work` with the GIL, which this thread may or may not hold already.
void with_gil(const std::function<void()>& work);

// For long waits: runs Python's signal handlers and throws what they raise, or ProcessIsExiting.
void check_interrupt();

// The body of a function on Python's C interface.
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
