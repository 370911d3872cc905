// What any header of ATen or c10 gives.
#pragma once

#include <ds_jit/extension/checks.h>
#include <ds_jit/extension/dispatch.h>
#include <ds_jit/extension/functions.h>
#include <ds_jit/extension/guards.h>
#include <ds_jit/extension/half_limits.h>
#include <ds_jit/extension/parallel.h>
#include <ds_jit/extension/standard.h>

#ifdef __CUDACC__
#include <ds_jit/extension/device_atomics.h>
#endif
