// Implements ds_jit::atomic_add, atomic_min and atomic_max for every number type, on the GPU and
// the CPU.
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

// Replaces the element with `change(element)`. If the element is narrower than the GPU's atomics,
// this swaps the 32-bit word that holds it.
template <class T, class Change>
DS_JIT_DETAIL_INLINE T change_by_exchange(T* address, Change change) {
  using Bits = decltype(unsigned_of_size<sizeof(T)>());
  using Word = decltype(Bits() + 0U);
  const auto offset = reinterpret_cast<unsigned long long>(address) % sizeof(Word);
  auto* word = reinterpret_cast<Word*>(reinterpret_cast<char*>(address) - offset);
  for (Word seen = *word;;) {
    const auto old_bits = static_cast<Bits>(seen >> (8 * offset));
    T old;
    memcpy(&old, &old_bits, sizeof(T));
    const T changed = change(old);
    Bits new_bits;
    memcpy(&new_bits, &changed, sizeof(T));
    const Word expected = seen;
    seen = atomicCAS(word, expected, expected ^ (Word(old_bits ^ new_bits) << (8 * offset)));
    if (seen == expected) return old;
  }
}

// The type that the GPU's integer atomics take in place of T.
template <class T>
auto native_integer() {
  if constexpr (T(-1) > T(0)) {
    return unsigned_of_size<sizeof(T)>();
  } else if constexpr (sizeof(T) == 4) {
    return 0;
  } else {
    return 0LL;
  }
}

#else

template <class T, class Change>
DS_JIT_DETAIL_INLINE T change_by_exchange(T* address, Change change) {
  using Bits __attribute__((may_alias)) = decltype(unsigned_of_size<sizeof(T)>());
  auto* bits = reinterpret_cast<Bits*>(address);
  for (Bits seen = __atomic_load_n(bits, __ATOMIC_RELAXED);;) {
    const T old = __builtin_bit_cast(T, seen);
    const Bits changed = __builtin_bit_cast(Bits, change(old));
    if (changed == seen || __atomic_compare_exchange_n(bits, &seen, changed, true, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED)) {
      return old;
    }
  }
}

#endif

template <bool Greatest, class T>
DS_JIT_DETAIL_INLINE T keep_extreme(T* address, T value) {
#ifdef __CUDACC__
  if constexpr (is_integer<T> && sizeof(T) >= 4) {
    using Native = decltype(native_integer<T>());
    auto* native = reinterpret_cast<Native*>(address);
    return Greatest ? atomicMax(native, Native(value)) : atomicMin(native, Native(value));
  }
#endif
  return change_by_exchange(address, [value](T old) {
    const bool wins = Greatest ? value > old : value < old;
    return wins || old != old ? value : old;  // NOLINT(misc-redundant-expression): a NaN.
  });
}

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
    return detail::change_by_exchange(address,
                                      [value](T old) { return static_cast<T>(old + value); });
  }
}

// These two also return what the element held before. Like fmin and fmax, they ignore a NaN.
template <class T>
DS_JIT_DETAIL_INLINE T atomic_min(T* address, detail::exactly<T> value) {
  return detail::keep_extreme<false>(address, value);
}

template <class T>
DS_JIT_DETAIL_INLINE T atomic_max(T* address, detail::exactly<T> value) {
  return detail::keep_extreme<true>(address, value);
}

}  // namespace ds_jit
