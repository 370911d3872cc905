// Turns a portable kernel into something the host can launch. This file comes before a program's
// own text and defines, so that a macro named `T` or `N` cannot break ds_jit's headers.
#pragma once

#include <ds_jit/detail/atomic.h>
#include <ds_jit/detail/index_space.h>
#include <ds_jit/detail/math.h>
#include <ds_jit/detail/signature.h>

namespace ds_jit::detail {

template <class Index>
inline constexpr bool is_index = one_of<Index, long, long long, unsigned long, unsigned long long>;

#ifdef __CUDACC__

// Each argument is passed a second time, so that a tensor's address can be a __restrict__ parameter
// of the kernel itself: NVRTC drops that mark from any other function.
template <class T>
struct unaliased {
  using type = char;
  static __forceinline__ const T& rebuild(const T& value, char /*unused*/) { return value; }
};
template <class T>
struct unaliased<T*> {
  using type = T* __restrict__;
  static __forceinline__ T* rebuild(T* /*unused*/, T* address) { return address; }
};
template <class T>
struct unaliased<span<T>> {
  using type = T* __restrict__;
  static __forceinline__ span<T> rebuild(span<T> old, T* address) { return {address, old.size()}; }
};

template <class... Arguments>
constexpr int batch_size_of() {
  constexpr Parameter kParameters[] = {parameter_of<int>::value, parameter_of<Arguments>::value...};
  return batch_size(kParameters, 1 + sizeof...(Arguments));
}

template <auto Kernel, class... Arguments>
__global__ void __launch_bounds__(kThreadsPerBlock)
    for_each_index(IndexSpace space, Arguments... arguments,
                   typename unaliased<Arguments>::type... addresses) {
  constexpr int kBatch = batch_size_of<Arguments...>();
  constexpr long long kPerBlock = kBatch * kThreadsPerBlock;
  if (blockIdx.x < space.batched_blocks) {
    // With no aliases, every index's loads can be issued before the first store. A warp's indices
    // are consecutive: it costs a quarter of the bandwidth if two warps update one cache line.
    constexpr int kWarp = 32;
    const long long first =
        (blockIdx.x * kPerBlock) + (threadIdx.x / kWarp * kWarp * kBatch) + (threadIdx.x % kWarp);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      Kernel(first + (i * kWarp), unaliased<Arguments>::rebuild(arguments, addresses)...);
    }
    return;
  }
  const auto threads_in = [](long long blocks) { return blocks * kThreadsPerBlock; };
  const long long first = (space.batched_blocks * kPerBlock) +
                          threads_in(blockIdx.x - space.batched_blocks) + threadIdx.x;
  const long long threads = threads_in(gridDim.x - space.batched_blocks);
#pragma unroll 1
  for (long long index = first; index < space.count; index += threads) Kernel(index, arguments...);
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
