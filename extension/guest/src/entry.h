// The one way from Python into an extension's code.
#pragma once

#include <Python.h>

namespace ds_jit::extension {

using Work = PyObject* (*)(const void* context);

// Gives a new reference, or null with Python's error set, since no exception can pass through the
// host's frames. `extension` chooses the local exception translators, and may be null.
PyObject* for_python(Work work, const void* context, const void* extension);

template <class Body>
PyObject* run_body(const void* body) {
  return (*static_cast<const Body*>(body))();
}

template <class Body>
PyObject* for_python(const Body& body, const void* extension = nullptr) {
  return for_python(run_body<Body>, &body, extension);
}

// The part of `for_python` that catches exceptions.
PyObject* run_and_catch(Work work, const void* context, const void* extension);

// For work that is no call of the user's, and may be in the middle of one. False if it sets an
// error.
template <class Body>
bool run_aside(const Body& body) {
  const auto work = [&] { return body(), Py_None; };
  return run_and_catch(run_body<decltype(work)>, &work, nullptr) != nullptr;
}

// For a destructor, which Python may run while an error is set, and which can report none.
template <class Body>
void finalize(const Body& body) {
  PyObject *type, *value, *trace;
  PyErr_Fetch(&type, &value, &trace);
  if (!run_aside(body)) PyErr_WriteUnraisable(nullptr);
  PyErr_Restore(type, value, trace);
}

// Python's code, or another thread's, may have changed any tensor.
void note_that_python_ran();

}  // namespace ds_jit::extension
