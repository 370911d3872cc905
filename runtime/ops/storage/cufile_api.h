// The functions, structs and constants of cuFile that ds_jit uses, declared here so that building
// needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>

#include "platform/library.h"

// A `void*` is a registered file or an address on the GPU. The two transfers give a number of
// bytes, or -1 with errno set, or another error negated.
// clang-format off
#define DS_JIT_CUFILE_FUNCTIONS(apply)                                                      \
  apply(cuFileHandleRegister, Status(void**, FileDescription*))                             \
  apply(cuFileHandleDeregister, void(void*))                                                \
  apply(cuFileBufRegister, Status(const void*, size_t, int))                                \
  apply(cuFileBufDeregister, Status(const void*))                                           \
  apply(cuFileRead, std::int64_t(void*, void*, size_t, std::int64_t, std::int64_t))         \
  apply(cuFileWrite, std::int64_t(void*, const void*, size_t, std::int64_t, std::int64_t))
// clang-format on

namespace ds_jit::runtime::storage::cufile {

// CUfileError_t
struct Status {
  int error;  // 0 on success.
  int cuda_error;
};

// CUfileDescr_t
struct FileDescription {
  int type;
  std::intptr_t handle;
  const void* operations;
};

struct Api {
  explicit Api(const platform::Library& library){DS_JIT_CUFILE_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)}

  DS_JIT_CUFILE_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
};

inline constexpr int kLinuxDescriptor = 1;  // CUfileFileHandleType

}  // namespace ds_jit::runtime::storage::cufile
