// Turns a portable kernel into something the host can launch. This file comes before a program's
// own text and defines, so that a macro named `T` or `N` cannot break ds_jit's headers.
#pragma once

#include <ds_jit/detail/math.h>
#include <ds_jit/detail/signature.h>

namespace ds_jit::detail {

template <class Index>
inline constexpr bool is_index = one_of<Index, long, long long, unsigned long, unsigned long long>;

#ifdef __CUDACC__

template <auto Kernel, class... Arguments>
__global__ void for_each_index(long long count, Arguments... arguments) {
  const long long threads = static_cast<long long>(gridDim.x) * blockDim.x;
  const long long first = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  for (long long index = first; index < count; index += threads) Kernel(index, arguments...);
}

template <auto Kernel, class Index, class... Parameters>
constexpr auto entry_point(void (*)(Index, Parameters...)) {
  static_assert(is_index<Index>, "the first parameter of a DS_JIT_KERNEL is its index, an int64_t");
  return &for_each_index<Kernel, passed_t<Parameters>...>;
}

#else

// Takes the arguments by value: stores through a span cannot alias copies, so the loop vectorises.
template <auto Kernel, class... Arguments>
DS_JIT_DETAIL_INLINE void for_each_index(long long begin, long long end,
                                         const Arguments... arguments) {
  for (long long index = begin; index < end; ++index) Kernel(index, arguments...);
}

template <class T, T... Values>
struct positions {};

template <auto Kernel, class... Arguments, int... Positions>
DS_JIT_DETAIL_INLINE void unpack(long long begin, long long end, void* const* addresses,
                                 positions<int, Positions...> /*unused*/) {
  for_each_index<Kernel>(begin, end, *static_cast<const Arguments*>(addresses[Positions])...);
}

template <auto Kernel, class Index, class... Parameters>
DS_JIT_DETAIL_INLINE void run_range(void (*)(Index, Parameters...), long long begin, long long end,
                                    void* const* addresses) {
  static_assert(is_index<Index>, "the first parameter of a DS_JIT_KERNEL is its index, an int64_t");
  unpack<Kernel, passed_t<Parameters>...>(
      begin, end, addresses, __make_integer_seq<positions, int, sizeof...(Parameters)>());
}

#endif

}  // namespace ds_jit::detail
