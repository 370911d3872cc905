// Links extensions to the part of CPython's interface that <Python.h> declares for them.

#include <Python.h>

#include "python/bindings/extension/imports.h"
#include "runtime/cpu/adapter.h"

namespace ds_jit::python::extension {
namespace {

// These hide Python's own. Destructors of static objects run after it has ended.
// NOLINTBEGIN(readability-identifier-naming)
void Py_DecRef(PyObject* object) {
  if (Py_IsInitialized() != 0) Py_XDECREF(object);
}

void PyGILState_Release(int state) {
  if (state != kGilUntouched) ::PyGILState_Release(static_cast<PyGILState_STATE>(state));
}
// NOLINTEND(readability-identifier-naming)

// The types differ only in their names, or in a const that some releases lack.
template <class Result, class... Parameters, class... Arguments>
Result call_cpython(Result (*function)(Parameters...), Arguments... arguments) {
  return function((Parameters)arguments...);  // NOLINT(modernize-avoid-c-style-cast)
}

// On Windows the address of a function in a DLL is no constant, so `Find` gives it.
template <class Signature, class Find>
struct Forwarder;
template <class Result, class... Parameters, class Find>
struct Forwarder<Result(Parameters...), Find> {
  static Result call(Parameters... arguments) { return call_cpython(Find()(), arguments...); }
};

}  // namespace

std::vector<runtime::cpu::Import> cpython_table() {
#define DS_JIT_FORWARD(name, ...)                                                                 \
  runtime::cpu::adapt<__VA_ARGS__, Forwarder<__VA_ARGS__, decltype([] { return &name; })>::call>( \
      #name),
#define DS_JIT_SHARE(name) {#name, static_cast<void*>(&(name))},
  return {
      DS_JIT_DETAIL_CPYTHON_FUNCTIONS(DS_JIT_FORWARD) DS_JIT_DETAIL_CPYTHON_CONSTANTS(DS_JIT_SHARE)
          DS_JIT_DETAIL_CPYTHON_TYPES(DS_JIT_SHARE) DS_JIT_DETAIL_CPYTHON_EXCEPTIONS(DS_JIT_SHARE)};
}

}  // namespace ds_jit::python::extension
