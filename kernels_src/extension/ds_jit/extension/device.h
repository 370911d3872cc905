// Comes before the device half of a source when NVRTC compiles it, after CUDA's own headers.
#pragma once

// These have the types that they have on the host, so that a kernel's name means the same on both.
// CUDA's headers define the usual names as `long long`, so the source's words are replaced.
#ifdef DS_JIT_DETAIL_LONG_HAS_32_BITS
using ds_jit_int64 = long long;
using ds_jit_uint64 = unsigned long long;
#else
using ds_jit_int64 = long;
using ds_jit_uint64 = unsigned long;
#endif
#define int64_t ds_jit_int64
#define uint64_t ds_jit_uint64
#define intptr_t ds_jit_int64
#define uintptr_t ds_jit_uint64

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using ssize_t = ds_jit_int64;
using uint = unsigned;
using ushort = unsigned short;
using ulong = ds_jit_uint64;

#ifndef INFINITY
#define INFINITY (::ds_jit::detail::float_from(0x7f800000U))
#define NAN (::ds_jit::detail::float_from(0x7fc00000U))
#endif

// GCC's spellings, which nvcc knows and NVRTC does not.
#define __asm__ asm
#define __volatile__ volatile
#define __typeof__ decltype

#ifndef offsetof
#define offsetof(Type, member) static_cast<size_t>(__INTADDR__(&static_cast<Type*>(0)->member))
#endif

// An attribute that NVRTC drops could give a type another layout than it has on the host.
#pragma nv_diag_error 1866

#include <ds_jit/extension/accessors.h>
#include <ds_jit/extension/device_atomics.h>
#include <ds_jit/extension/device_std.h>
#include <ds_jit/extension/scalar_type.h>
#include <ds_jit/extension/tensor_info.h>

// A source may name these in a using-directive.
namespace at::native {}
namespace at::indexing {}
namespace torch::autograd {}
namespace pybind11::literals {}
namespace py = pybind11;

// An extension passes its own arguments, so its kernels describe no parameters.
namespace ds_jit::detail {
template <unsigned... Codes>
struct codes {};
template <class Codes>
__device__ char described;
}  // namespace ds_jit::detail
using ds_jit_signature = ds_jit::detail::codes<>;
