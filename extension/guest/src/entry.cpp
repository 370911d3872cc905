// Where Python enters an extension, and how an exception leaves it.

#include "entry.h"

#include <cxxabi.h>
#include <ds_jit/extension/cuda_support.h>
#include <ds_jit/extension/host_calls.h>
#include <ds_jit/extension/torch/epoch.h>
#include <libunwind.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <atomic>
#include <ranges>

#include "precision.h"

extern "C" void __unw_add_dynamic_eh_frame_section(const void* start);

namespace ds_jit::extension {

namespace {

namespace py = pybind11;

// In torch's build, a failed assertion or a call to exit ends the user's whole program.
struct Fatal : std::runtime_error {
  using runtime_error::runtime_error;
};

// Unwinds an extension after Ctrl-C.
struct Interrupted {};

thread_local PyObject* interruption = nullptr;  // It overrules the result of the thread's function.
std::atomic<int> interrupted_threads;           // Quicker to read than a thread_local.

struct Translator {
  py::ExceptionTranslator translate;
  const void* extension;
};
std::vector<Translator> translators;

// The classes are those that pybind11 gives.
void translate_standard_exception(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const py::builtin_exception& thrown) {
    thrown.set_error();
  } catch (const std::bad_alloc& thrown) {
    py::set_error(PyExc_MemoryError, thrown.what());
  } catch (const std::out_of_range& thrown) {
    py::set_error(PyExc_IndexError, thrown.what());
  } catch (const std::overflow_error& thrown) {
    py::set_error(PyExc_OverflowError, thrown.what());
  } catch (const std::exception& thrown) {
    const bool is_about_a_value = dynamic_cast<const std::invalid_argument*>(&thrown) != nullptr ||
                                  dynamic_cast<const std::domain_error*>(&thrown) != nullptr ||
                                  dynamic_cast<const std::length_error*>(&thrown) != nullptr ||
                                  dynamic_cast<const std::range_error*>(&thrown) != nullptr;
    py::set_error(is_about_a_value ? PyExc_ValueError : PyExc_RuntimeError, thrown.what());
  } catch (const char* text) {
    py::set_error(PyExc_RuntimeError, text);
  } catch (...) {
    py::set_error(PyExc_RuntimeError,
                  "the extension threw something that is not an std::exception");
  }
}

bool is_translated_by(py::ExceptionTranslator translate, std::exception_ptr& error) {
  try {
    translate(error);
    return true;
  } catch (const py::error_already_set& passing) {
    passing.restore();
    return true;
  } catch (...) {
    error = std::current_exception();
    return false;
  }
}

// The later ones come first. What one throws instead is given to the next.
bool is_translated_for(const void* extension, std::exception_ptr& error) {
  return std::ranges::any_of(std::views::reverse(translators), [&](const Translator& each) {
    return each.extension == extension && is_translated_by(each.translate, error);
  });
}

void set_python_error(std::exception_ptr error, const void* extension) {
  if (std::exception_ptr own = error; extension != nullptr && is_translated_for(extension, own))
    return;
  if (is_translated_for(nullptr, error) || is_translated_by(translate_torch_exception, error))
    return;
  translate_standard_exception(error);
}

// If it were inlined, Clang would look up the thread's variable ahead of the caller's test.
[[gnu::noinline]] PyObject* unless_interrupted(PyObject* result) {
  if (interruption == nullptr) return result;
  const auto exception = py::reinterpret_steal<py::object>(std::exchange(interruption, nullptr));
  --interrupted_threads;
  Py_XDECREF(result);
  return py::set_error(exception.get_type(), exception), nullptr;
}

// Gives the result of a function, unless something has gone wrong that it has not reported.
PyObject* concluded(PyObject* result) {
  if (interrupted_threads.load(std::memory_order_relaxed) != 0) result = unless_interrupted(result);
  if (result == nullptr) return forget_launch_error(), nullptr;
  try {
    raise_unread_launch_error();
    return result;
  } catch (...) {
    Py_DecRef(result);
    return set_python_error(std::current_exception(), nullptr), nullptr;
  }
}

}  // namespace

// `abandon_call` looks for this frame. Being weak, it is not inlined, and its result not assumed.
[[gnu::weak]] PyObject* run_and_catch(Work work, const void* context, const void* extension) {
  try {
    return work(context);
  } catch (const py::error_already_set& passing) {
    passing.restore();
  } catch (...) {
    set_python_error(std::current_exception(), extension);
  }
  return nullptr;
}

namespace {

// No exception can leave a destructor, so this returns null from `run_and_catch` without one. The
// frames in between are not destroyed. It returns if frames of the host's are in the way.
void abandon_call() {
  unw_context_t registers;
  unw_cursor_t frame;
  unw_getcontext(&registers);
  unw_init_local(&frame, &registers);
  for (unw_proc_info_t function{};
       function.start_ip != reinterpret_cast<unw_word_t>(run_and_catch);) {
    if (unw_get_proc_info(&frame, &function) != 0 || unw_step(&frame) <= 0) return;
  }
  if (PyGILState_Check() == 0) PyGILState_Ensure();  // An abandoned frame has released it.
  set_python_error(std::current_exception(), nullptr);
  __cxxabiv1::__cxa_end_catch();  // Terminating had begun one.
  unw_set_reg(&frame, UNW_X86_64_RAX, 0);
  unw_resume(&frame);
}

const std::terminate_handler default_terminate = std::set_terminate([] {
  const std::type_info* thrown = __cxxabiv1::__cxa_current_exception_type();
  if (thrown == &typeid(Fatal) || thrown == &typeid(Interrupted)) abandon_call();
  default_terminate();
});

template <class Body>
abi::Result result_of(const Body& body) {
  if (PyObject* value = for_python(body)) return {value, nullptr};
  return {nullptr, py::error_already_set().value().release().ptr()};
}

}  // namespace

PyObject* for_python(Work work, const void* context, const void* extension) {
  const FullPrecision precision;
  note_that_python_ran();
  return concluded(run_and_catch(work, context, extension));
}

void note_that_python_ran() { advance_epoch(); }

void throw_host_error(PyObject* exception) {
  if (PyObject_TypeCheck(exception, reinterpret_cast<PyTypeObject*>(PyExc_Exception)) != 0) {
    throw_torch_error(exception);
  }
  if (PyObject* earlier = std::exchange(interruption, exception)) {
    abi::ds_jit_release(earlier);
  } else {
    ++interrupted_threads;
  }
  throw Interrupted();
}

extern "C" {

void ds_jit_add_unwind_table(const void* table) { __unw_add_dynamic_eh_frame_section(table); }

abi::Result ds_jit_run_constructor(void (*constructor)()) {
  return result_of([&] { return constructor(), Py_NewRef(Py_None); });
}

abi::Result ds_jit_fill_module(void (*define)(py::module_&), PyObject* empty) {
  return result_of([&] {
    auto module = py::reinterpret_borrow<py::module_>(empty);
    return define(module), Py_NewRef(Py_None);
  });
}

abi::Result ds_jit_copy_module(PyObject* (*initialize)(), PyObject* empty) {
  return result_of([&] {
    return py::detail::helper("copy_module")(py::detail::owned(initialize()), empty)
        .release()
        .ptr();
  });
}

PyGILState_STATE PyGILState_Ensure() {
  return static_cast<PyGILState_STATE>(abi::ds_jit_ensure_gil());
}

PyThreadState* PyEval_SaveThread() { return abi::ds_jit_release_gil(); }

void PyEval_RestoreThread(PyThreadState* thread) {
  abi::ds_jit_retake_gil(thread);
  note_that_python_ran();
}

void __assert_fail(const char* condition, const char* file, int line, const char* /*function*/) {
  throw Fatal(file + (":" + std::to_string(line)) + ": the assertion `" + condition + "` failed");
}

void exit(int status) { throw Fatal("the extension called exit(" + std::to_string(status) + ")"); }

}  // extern "C"
}  // namespace ds_jit::extension

void pybind11::detail::add_translator(ExceptionTranslator translator, const void* extension) {
  ds_jit::extension::translators.push_back({translator, extension});
}
