#include "python/bindings/core/threads.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "platform/fork_guard.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

// A kernel cannot be interrupted, and one that never ends must not keep the process alive.
constexpr std::chrono::seconds kLongestWaitAtExit{5};

int threads_in_calls = 0;  // Guarded by the GIL.
bool atexit_has_begun = false;
std::atomic<bool> exiting = false;
std::atomic<bool> gil_is_gone = false;  // For all but the thread that exits.

thread_local int own_calls = 0;
thread_local bool runs_the_exit = false;

bool must_stop() { return exiting && !runs_the_exit; }

[[noreturn]] void sleep_for_good() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

void stop_here_if_exiting() {
  if (!must_stop()) return;
  PyEval_SaveThread();
  sleep_for_good();
}

void wait_for_other_threads() {
  runs_the_exit = true;
  exiting = true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  const auto let_them_run = [] {
    const py::gil_scoped_release released;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  };
  const auto any_other = [] { return threads_in_calls > (own_calls > 0 ? 1 : 0); };
  while (any_other() && std::chrono::steady_clock::now() < deadline) let_them_run();
  gil_is_gone = true;
  if (any_other()) let_them_run();  // One may have been about to take the GIL.
}

// An atexit function that runs later than ours may still join a thread that uses ds_jit. Python
// drops the functions' arguments after the last of them, so the wait is in an argument's
// destructor. multiprocessing drops them unrun in a new child, hence the flag.
void guard_exit() {
  const py::capsule last_of_all(+[] {
    if (atexit_has_begun) wait_for_other_threads();
  });
  py::module_::import("atexit").attr("register")(
      py::cpp_function([](py::handle) { atexit_has_begun = true; }), last_of_all);
}

void guard_forks() {
  using platform::ForkGuard;
  const py::object register_at_fork =
      py::getattr(py::module_::import("os"), "register_at_fork", py::none());
  if (register_at_fork.is_none()) return;  // Windows.
  const auto before = [] {
    const ActiveCall call;
    without_gil(ForkGuard::before_fork);
  };
  const auto in_child = [] {
    ForkGuard::after_fork_in_child();
    threads_in_calls = own_calls > 0 ? 1 : 0;
  };
  register_at_fork("before"_a = py::cpp_function(before),
                   "after_in_parent"_a = py::cpp_function(ForkGuard::after_fork_in_parent),
                   "after_in_child"_a = py::cpp_function(in_child));
}

}  // namespace

void guard_exit_and_forks() {
  guard_exit();
  guard_forks();
}

ActiveCall::ActiveCall() {
  if (own_calls++ > 0) return;
  stop_here_if_exiting();
  ++threads_in_calls;
}

ActiveCall::~ActiveCall() {
  if (--own_calls > 0) return;
  --threads_in_calls;
  stop_here_if_exiting();
}

bool is_exiting() { return exiting; }

void before_taking_gil() {
  if (gil_is_gone && !runs_the_exit) sleep_for_good();
}

void without_gil(const std::function<void()>& work) {
  struct Released {
    PyThreadState* thread = PyEval_SaveThread();
    ~Released() {
      before_taking_gil();
      PyEval_RestoreThread(thread);
    }
  } const released;
  work();
}

void with_gil(const std::function<void()>& work) {
  const platform::ForkGuard::Suspension for_signal_handlers;
  before_taking_gil();
  const py::gil_scoped_acquire gil;
  work();
}

void check_interrupt() {
  if (must_stop()) throw ProcessIsExiting();
  with_gil([] {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
}

}  // namespace ds_jit::python
