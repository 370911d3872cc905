// Declares the NVRTC functions that ds_jit calls, so that building needs no CUDA toolkit.
#pragma once

#include <cstddef>

#include "platform/library.h"

// An `int` result is 0 on success. A `void*` is a program.
// clang-format off
#define DS_JIT_NVRTC_FUNCTIONS(apply)                                                          \
  apply(nvrtcVersion, int(int*, int*))                                                         \
  apply(nvrtcGetErrorString, const char*(int))                                                 \
  apply(nvrtcGetNumSupportedArchs, int(int*))                                                  \
  apply(nvrtcGetSupportedArchs, int(int*))                                                     \
  apply(nvrtcCreateProgram,                                                                    \
        int(void**, const char*, const char*, int, const char* const*, const char* const*))    \
  apply(nvrtcDestroyProgram, int(void**))                                                      \
  apply(nvrtcAddNameExpression, int(void*, const char*))                                       \
  apply(nvrtcGetLoweredName, int(void*, const char*, const char**))                            \
  apply(nvrtcCompileProgram, int(void*, int, const char* const*))                              \
  apply(nvrtcGetProgramLogSize, int(void*, size_t*))                                           \
  apply(nvrtcGetProgramLog, int(void*, char*))                                                 \
  apply(nvrtcGetCUBINSize, int(void*, size_t*))                                                \
  apply(nvrtcGetCUBIN, int(void*, char*))                                                      \
  apply(nvrtcGetPTXSize, int(void*, size_t*))                                                  \
  apply(nvrtcGetPTX, int(void*, char*))
// clang-format on

namespace ds_jit::jit {

struct NvrtcApi {
  explicit NvrtcApi(const platform::Library& library){
      DS_JIT_NVRTC_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)}

  DS_JIT_NVRTC_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
};

}  // namespace ds_jit::jit
