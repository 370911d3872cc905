// Comes before a Program's own text and defines, so that a macro named `T` or `N` cannot break
// ds_jit's headers. Shipped kernels include only the parts that they need, and so compile sooner.
#pragma once

#include <ds_jit/detail/atomic.h>
#include <ds_jit/detail/members.h>
#include <ds_jit/detail/print.h>
#include <ds_jit/detail/shaped_entry.h>
#include <ds_jit/detail/team_entry.h>
#include <ds_jit/detail/widen.h>

// On the CPU these mark ordinary variables and functions. The attribute keeps the compiler from
// assuming that no other kernel writes a variable, and lets the loader recognise it.
#ifndef __CUDACC__
#define __constant__
#if !defined(__device__) && !defined(DS_JIT_PROGRAM_DEFINES_DEVICE)
#define __device__ __attribute__((retain))
#endif
#endif
