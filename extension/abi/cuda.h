// What an extension needs from ds_jit in order to call CUDA.
#pragma once

#include "basics.h"

namespace ds_jit::abi {

// A kernel or a variable, as Clang's generated code registers it.
struct DeviceSymbol {
  const void* host_address;
  const char* mangled_name;
  Integer bytes;  // Of a variable.
  bool is_variable;
  bool is_constant;
};

struct CudaFunction {
  void* address;
  bool follows_windows_convention;
};

}  // namespace ds_jit::abi

// clang-format off
#define DS_JIT_DETAIL_CUDA_IMPORTS(apply)                                                     \
  apply(register_symbol, void(const DeviceSymbol*))                                           \
  /* Replaces the host's address of a kernel or a variable by the one under which CUDA's */   \
  /* runtime knows it on the current GPU. That may compile it. Other addresses stay. */       \
  apply(translate_symbol, Result(const void** address))                                       \
  /* A function of CUDA's runtime, of the driver or of one of torch's libraries. */           \
  apply(find_cuda_function, Result(const char* name, CudaFunction*))                          \
  /* The exception for a failed launch. The runtime then forgets the error. */               \
  apply(launch_error, Result(int status))
// clang-format on
