// ATen's atomic additions, and cached loads of its 16-bit types.
#pragma once

#include <ds_jit/extension/half.h>

namespace ds_jit::extension {

// Through the 32-bit word that holds the element.
template <class Small>
__device__ Small add_within_word(Small* address, Small addend) {
  const auto place = reinterpret_cast<size_t>(address);
  auto* word = reinterpret_cast<unsigned*>(place & ~size_t{3});
  union {
    unsigned whole;
    Small parts[4 / sizeof(Small)];
  } before{*word}, after;
  const size_t part = (place & 3) / sizeof(Small);
  for (unsigned expected = ~before.whole; expected != before.whole;) {
    after.whole = expected = before.whole;
    after.parts[part] = static_cast<Small>(before.parts[part] + addend);
    before.whole = atomicCAS(word, expected, after.whole);
  }
  return before.parts[part];
}

}  // namespace ds_jit::extension

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DETAIL_ADD_WITHIN_WORD(Small)                        \
  __device__ inline Small atomicAdd(Small* address, Small addend) { \
    return ds_jit::extension::add_within_word(address, addend);     \
  }
// NOLINTEND(bugprone-macro-parentheses)
DS_JIT_DETAIL_ADD_WITHIN_WORD(c10::Half)
DS_JIT_DETAIL_ADD_WITHIN_WORD(c10::BFloat16)
DS_JIT_DETAIL_ADD_WITHIN_WORD(bool)
DS_JIT_DETAIL_ADD_WITHIN_WORD(uint8_t)
DS_JIT_DETAIL_ADD_WITHIN_WORD(int8_t)
DS_JIT_DETAIL_ADD_WITHIN_WORD(int16_t)

__device__ inline int64_t atomicAdd(int64_t* address, int64_t addend) {
  return static_cast<int64_t>(atomicAdd(reinterpret_cast<unsigned long long*>(address),
                                        static_cast<unsigned long long>(addend)));
}

template <class Element, class Addend>
__device__ Element gpuAtomicAdd(Element* address, Addend addend) {
  return atomicAdd(address, static_cast<Element>(addend));
}
template <class Element, class Addend>
__device__ void gpuAtomicAddNoReturn(Element* address, Addend addend) {
  gpuAtomicAdd(address, addend);
}

__device__ inline c10::Half __ldg(const c10::Half* address) {
  return {__ldg(&address->x), c10::Half::from_bits()};
}
__device__ inline c10::BFloat16 __ldg(const c10::BFloat16* address) {
  return {__ldg(&address->x), c10::BFloat16::from_bits()};
}
