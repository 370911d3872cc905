// CUDA's vector and 16-bit types on the host, with the names and layouts that they have on the GPU.
#pragma once

#include <ds_jit/detail/float16.h>

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DETAIL_VECTORS(name, Scalar)                                                    \
  struct name##1 { Scalar x; };                                                                \
  struct alignas(2 * sizeof(Scalar)) name##2 { Scalar x, y; };                                 \
  struct name##3 { Scalar x, y, z; };                                                          \
  struct alignas(sizeof(Scalar) > 4 ? 16 : 4 * sizeof(Scalar)) name##4 { Scalar x, y, z, w; }; \
  constexpr name##1 make_##name##1(Scalar x) { return {x}; }                                   \
  constexpr name##2 make_##name##2(Scalar x, Scalar y) { return {x, y}; }                      \
  constexpr name##3 make_##name##3(Scalar x, Scalar y, Scalar z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(Scalar x, Scalar y, Scalar z, Scalar w) { return {x, y, z, w}; }
// NOLINTEND(bugprone-macro-parentheses)

DS_JIT_DETAIL_VECTORS(char, signed char)
DS_JIT_DETAIL_VECTORS(uchar, unsigned char)
DS_JIT_DETAIL_VECTORS(short, short)
DS_JIT_DETAIL_VECTORS(ushort, unsigned short)
DS_JIT_DETAIL_VECTORS(int, int)
DS_JIT_DETAIL_VECTORS(uint, unsigned)
DS_JIT_DETAIL_VECTORS(longlong, long long)
DS_JIT_DETAIL_VECTORS(ulonglong, unsigned long long)
DS_JIT_DETAIL_VECTORS(float, float)
DS_JIT_DETAIL_VECTORS(double, double)

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : dim3(size.x, size.y, size.z) {}
  unsigned x, y, z;
};

struct __half_raw {
  unsigned short x;
};
struct __half {
  __half() = default;
  __half(__half_raw raw) : bits(raw.x) {}
  __half(float value) : bits(ds_jit::detail::round_to_half(value)) {}
  operator float() const { return ds_jit::detail::widen_half(bits); }
  unsigned short bits;
};
struct __nv_bfloat16 {
  __nv_bfloat16() = default;
  __nv_bfloat16(float value) : bits(ds_jit::detail::round_to_bfloat16(value)) {}
  operator float() const { return ds_jit::detail::float_from(unsigned{bits} << 16); }
  unsigned short bits;
};
struct alignas(4) __half2 {
  __half x, y;
};
struct alignas(4) __nv_bfloat162 {
  __nv_bfloat16 x, y;
};

inline __half __float2half(float value) { return value; }
inline __half __float2half_rn(float value) { return value; }
inline float __half2float(__half value) { return value; }
inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline __half2 __float2half2_rn(float value) { return {value, value}; }
inline __nv_bfloat16 __float2bfloat16(float value) { return value; }
inline __nv_bfloat16 __float2bfloat16_rn(float value) { return value; }
inline float __bfloat162float(__nv_bfloat16 value) { return value; }

using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define DS_JIT_DETAIL_HAS_CUDA_HALF
#define DS_JIT_DETAIL_HAS_CUDA_BFLOAT16
