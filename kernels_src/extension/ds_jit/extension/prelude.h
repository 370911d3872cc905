// Comes before the host half of every source.
#pragma once

#include <ds_jit/extension/libcxx_config.h>
//
#include <ds_jit/extension/macros.h>

#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <limits>
#include <utility>

// A binary holds parts of libc++. This line puts its release into the cache key.
static_assert(_LIBCPP_VERSION == 220108);
static_assert(sizeof(size_t) == 8, "the C headers are not those of x86-64; reinstall ds-jit");

#define DS_JIT_DETAIL_STD std
#define C10_HOST_DEVICE
#define C10_DEVICE
#define C10_HOST
