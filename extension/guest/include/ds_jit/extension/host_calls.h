// How the stand-ins for torch and CUDA call ds_jit. They may do so without the GIL.
#pragma once

#include <pybind11/cast.h>
#include <pybind11/gil.h>

namespace ds_jit::extension {

// Throws the c10::Error that stands for a Python exception, whose reference it takes over.
[[noreturn]] void throw_torch_error(PyObject* exception);
// The pybind11 translator that turns a c10::Error into a Python exception.
void translate_torch_exception(std::exception_ptr error);

// Like throw_torch_error, except for Ctrl-C and its kin. In torch's build those arrive only after
// the function has returned, so here they reach Python whatever the extension catches.
[[noreturn]] void throw_host_error(PyObject* exception);

// Gives the new reference in the result of an import, which may be null, or throws its error.
inline PyObject* take(abi::Result result) {
  if (result.error != nullptr) throw_host_error(result.error);
  return result.value;
}

// For an import that gives no value.
inline void check(abi::Result result) { take(result); }

}  // namespace ds_jit::extension
