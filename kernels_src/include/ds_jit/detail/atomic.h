// Implements ds_jit::atomic_add for every number type, on the GPU and the CPU.
#pragma once

#include <ds_jit/detail/float16.h>
#include <ds_jit/detail/traits.h>

namespace ds_jit {
namespace detail {

template <unsigned Bytes>
auto unsigned_of_size() {
  if constexpr (Bytes == 1) return static_cast<unsigned char>(0);
  if constexpr (Bytes == 2) return static_cast<unsigned short>(0);
  if constexpr (Bytes == 4) return 0U;
  if constexpr (Bytes == 8) return 0ULL;
}

#ifdef __CUDACC__

// For types narrower than the GPU's atomics: swaps the 32-bit word that holds the element.
template <class T>
DS_JIT_DETAIL_INLINE T add_by_exchange(T* address, T value) {
  using Bits = decltype(unsigned_of_size<sizeof(T)>());
  const auto offset = static_cast<unsigned>(reinterpret_cast<unsigned long long>(address) % 4);
  auto* word = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(address) - offset);
  for (unsigned seen = *word;;) {
    const auto old_bits = static_cast<Bits>(seen >> (8 * offset));
    T old;
    memcpy(&old, &old_bits, sizeof(T));
    const T sum = old + value;
    Bits sum_bits;
    memcpy(&sum_bits, &sum, sizeof(T));
    const unsigned expected = seen;
    seen = atomicCAS(word, expected, expected ^ (unsigned(old_bits ^ sum_bits) << (8 * offset)));
    if (seen == expected) return old;
  }
}

#else

template <class T>
DS_JIT_DETAIL_INLINE T add_by_exchange(T* address, T value) {
  using Bits __attribute__((may_alias)) = decltype(unsigned_of_size<sizeof(T)>());
  auto* bits = reinterpret_cast<Bits*>(address);
  for (Bits seen = __atomic_load_n(bits, __ATOMIC_RELAXED);;) {
    const T old = __builtin_bit_cast(T, seen);
    const Bits sum = __builtin_bit_cast(Bits, static_cast<T>(old + value));
    if (__atomic_compare_exchange_n(bits, &seen, sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      return old;
    }
  }
}

#endif

}  // namespace detail

// Adds to an element that other indices may be adding to, and returns what it held before.
template <class T>
DS_JIT_DETAIL_INLINE T atomic_add(T* address, detail::exactly<T> value) {
#ifdef __CUDACC__
  if constexpr (detail::one_of<T, float, double>) {
    return atomicAdd(address, value);
  } else if constexpr (sizeof(T) >= 4) {
    using Bits = decltype(detail::unsigned_of_size<sizeof(T)>());
    return static_cast<T>(atomicAdd(reinterpret_cast<Bits*>(address), static_cast<Bits>(value)));
  }
#else
  if constexpr (!detail::one_of<T, half, bfloat16, float, double>) {
    return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
  }
#endif
  else {
    return detail::add_by_exchange(address, value);
  }
}

}  // namespace ds_jit
