// Comes before a Program's own text and defines, so that a macro named `T` or `N` cannot break
// ds_jit's headers. Shipped kernels include only the parts that they need, and so compile sooner.
#pragma once

#ifdef __CUDACC__
// NVRTC derives the symbols of static variables from the first external definition, or else from
// its process. With this they are the same in every kernel's module.
extern "C" void ds_jit_program() {}  // NOLINT(misc-definitions-in-headers)
#endif

#include <ds_jit/detail/atomic.h>
#include <ds_jit/detail/members.h>
#include <ds_jit/detail/print.h>
#include <ds_jit/detail/shaped_entry.h>
#include <ds_jit/detail/team_entry.h>
#include <ds_jit/detail/widen.h>

// On the CPU these mark ordinary variables and functions. The attribute only lets the loader
// recognise what no kernel writes.
#ifndef __CUDACC__
#ifndef __constant__
#define __constant__ __attribute__((retain))
#endif
#ifndef __device__
#define __device__
#endif
#endif
