// Stands in for <stddef.h> in kernels.
#pragma once

#include <ds_jit/detail/integers.h>

using ptrdiff_t = decltype(static_cast<char*>(nullptr) - static_cast<char*>(nullptr));

namespace std {
using ::ptrdiff_t, ::size_t;
using nullptr_t = decltype(nullptr);
}  // namespace std

#ifndef NULL
#define NULL nullptr
#endif
