// Comes before every source.
#pragma once

#include <ds_jit/extension/libcxx_config.h>
//
#include <ds_jit/extension/macros.h>

// glibc's <stdlib.h> includes this, for uint and its kin.
#include <sys/types.h>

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

static_assert(sizeof(size_t) == 8, "the C headers are not those of x86-64; reinstall ds-jit");
