// The types that every part of abi.h uses.
#pragma once

#ifdef _WIN32
#define DS_JIT_DETAIL_CALLBACK __attribute__((sysv_abi))
#else
#define DS_JIT_DETAIL_CALLBACK
#endif

struct _object;  // NOLINT(bugprone-reserved-identifier): CPython's.

namespace ds_jit::abi {

using Integer = long long;

using Object = _object;  // A PyObject.

// What a function that can fail returns. The caller owns both references.
struct Result {
  Object* value;
  Object* error;  // A Python exception, or null.
};

}  // namespace ds_jit::abi
