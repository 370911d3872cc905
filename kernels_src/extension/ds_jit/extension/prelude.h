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

#define DS_JIT_DETAIL_STD std
#define C10_HOST_DEVICE
#define C10_DEVICE
#define C10_HOST
