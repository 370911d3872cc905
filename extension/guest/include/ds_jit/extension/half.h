// at::Half and at::BFloat16, on both devices. Each operation computes in float and rounds.
#pragma once

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define DS_JIT_DETAIL_HAS_CUDA_HALF
#define DS_JIT_DETAIL_HAS_CUDA_BFLOAT16
#endif

#include <type_traits>

DS_JIT_DETAIL_BEGIN_BOTH_SIDES

namespace c10 {

struct alignas(2) Half {
  struct from_bits_t {};
  static constexpr from_bits_t from_bits() { return {}; }

  Half() = default;
  constexpr Half(unsigned short bits, from_bits_t /*tag*/) : x(bits) {}
  Half(float value) : x(__builtin_bit_cast(unsigned short, static_cast<_Float16>(value))) {}
  operator float() const { return __builtin_bit_cast(_Float16, x); }

#ifdef DS_JIT_DETAIL_HAS_CUDA_HALF
  Half(const __half& value) : x(reinterpret_cast<const unsigned short&>(value)) {}
  operator __half() const { return reinterpret_cast<const __half&>(x); }
#endif

  unsigned short x;
};

struct alignas(2) BFloat16 {
  struct from_bits_t {};
  static constexpr from_bits_t from_bits() { return {}; }

  BFloat16() = default;
  constexpr BFloat16(unsigned short bits, from_bits_t /*tag*/) : x(bits) {}
  BFloat16(float value) : x(0x7fc0) {
    const auto bits = __builtin_bit_cast(unsigned, value);
    if (value == value) x = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  }
  operator float() const { return __builtin_bit_cast(float, unsigned{x} << 16); }

#ifdef DS_JIT_DETAIL_HAS_CUDA_BFLOAT16
  BFloat16(const __nv_bfloat16& value) : x(reinterpret_cast<const unsigned short&>(value)) {}
  explicit operator __nv_bfloat16() const { return reinterpret_cast<const __nv_bfloat16&>(x); }
#endif

  unsigned short x;
};

// A float or a double widens the result. An integer is first rounded to the 16-bit type.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DETAIL_WITH_WIDER(Type, op, Wide)                                 \
  inline Wide operator op(Type a, Wide b) { return static_cast<float>(a) op b; } \
  inline Wide operator op(Wide a, Type b) { return a op static_cast<float>(b); }
#define DS_JIT_DETAIL_WITH_INTEGER(Type, op, Whole)                                     \
  inline Type operator op(Type a, Whole b) { return a op Type(static_cast<float>(b)); } \
  inline Type operator op(Whole a, Type b) { return Type(static_cast<float>(a)) op b; }
#define DS_JIT_DETAIL_OPERATOR(Type, op)                                        \
  inline Type operator op(const Type& a, const Type& b) {                       \
    return static_cast<float>(a) op static_cast<float>(b);                      \
  }                                                                             \
  inline Type& operator op## = (Type & a, const Type& b) { return a = a op b; } \
  inline float& operator op## = (float& a, const Type& b) {                     \
    return a op## = static_cast<float>(b);                                      \
  }                                                                             \
  DS_JIT_DETAIL_WITH_WIDER(Type, op, float)                                     \
  DS_JIT_DETAIL_WITH_WIDER(Type, op, double)                                    \
  DS_JIT_DETAIL_WITH_INTEGER(Type, op, int)                                     \
  DS_JIT_DETAIL_WITH_INTEGER(Type, op, long)                                    \
  DS_JIT_DETAIL_WITH_INTEGER(Type, op, long long)
#define DS_JIT_DETAIL_ARITHMETIC(Type)                                    \
  inline Type operator-(const Type& a) { return -static_cast<float>(a); } \
  DS_JIT_DETAIL_OPERATOR(Type, +)                                         \
  DS_JIT_DETAIL_OPERATOR(Type, -)                                         \
  DS_JIT_DETAIL_OPERATOR(Type, *)                                         \
  DS_JIT_DETAIL_OPERATOR(Type, /)
// NOLINTEND(bugprone-macro-parentheses)

DS_JIT_DETAIL_ARITHMETIC(Half)
DS_JIT_DETAIL_ARITHMETIC(BFloat16)

}  // namespace c10
DS_JIT_DETAIL_END_BOTH_SIDES

namespace at {
using namespace c10;
}
namespace torch {
using namespace at;
}
