// Comes before every source.
#pragma once

#include <ds_jit/extension/libcxx_config.h>

// Sources use these without naming them, since nearly any header of GCC's or MSVC's includes them.
#include <sys/types.h>

#include <cassert>
#include <cctype>
#include <cerrno>
#include <cfloat>
#include <climits>
#include <clocale>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <limits>
#include <string>
#include <utility>

static_assert(sizeof(size_t) == 8, "the C headers are not those of x86-64; reinstall ds-jit");

// The cuRAND of a torch for CUDA 13 expects these.
#define __NV_SILENCE_DEPRECATION_BEGIN
#define __NV_SILENCE_DEPRECATION_END
