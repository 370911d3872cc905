// Turns a portable kernel into something the host can launch.
#pragma once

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

// Calls one of the two functions for each index of this thread.
template <int Batch, class InABatch, class Singly>
__forceinline__ void deal_indices(IndexSpace space, InABatch in_a_batch, Singly singly) {
  constexpr long long kPerBlock = Batch * kThreadsPerBlock;
  if (blockIdx.x < space.batched_blocks) {
    // With no aliases, every index's loads can be issued before the first store. A warp's indices
    // are consecutive: it costs a quarter of the bandwidth if two warps update one cache line.
    const long long first = (blockIdx.x * kPerBlock) +
                            (threadIdx.x / kWarpThreads * kWarpThreads * Batch) +
                            (threadIdx.x % kWarpThreads);
#pragma unroll
    for (int i = 0; i < Batch; ++i) in_a_batch(first + (i * kWarpThreads));
    return;
  }
  const auto threads_in = [](long long blocks) { return blocks * kThreadsPerBlock; };
  const long long first = (space.batched_blocks * kPerBlock) +
                          threads_in(blockIdx.x - space.batched_blocks) + threadIdx.x;
  const long long threads = threads_in(gridDim.x - space.batched_blocks);
#pragma unroll 1
  for (long long index = first; index < space.count; index += threads) singly(index);
}

template <auto Kernel, class... Arguments>
__global__ void __launch_bounds__(kThreadsPerBlock)
    for_each_index(IndexSpace space, Arguments... arguments,
                   typename unaliased<Arguments>::type... addresses) {
  deal_indices<batch_size_of<Arguments...>()>(
      space,
      [&](long long index) {
        Kernel(index, unaliased<Arguments>::rebuild(arguments, addresses)...);
      },
      [&](long long index) { Kernel(index, arguments...); });
}

#endif

// Runs a kernel whose first parameter is an `Index`. Other files add ds_jit::index and
// ds_jit::team.
template <class Index>
struct runner {
  static_assert(is_index<Index>,
                "the first parameter of a DS_JIT_KERNEL is its index, an int64_t; or else a "
                "ds_jit::index<N> or a ds_jit::team");

#ifdef __CUDACC__
  template <auto Kernel, class... Arguments>
  static constexpr auto entry_point() {
    return &for_each_index<Kernel, Arguments...>;
  }
#else
  // Takes the arguments by value: stores through a span cannot alias copies, so the loop
  // vectorises.
  template <auto Kernel, class... Arguments>
  static DS_JIT_DETAIL_INLINE void run(long long begin, long long end, const LaunchSpace& /*space*/,
                                       const Arguments... arguments) {
    DS_JIT_DETAIL_INTERLEAVE
    for (long long index = begin; index < end; ++index) Kernel(index, arguments...);
  }
#endif
};

#ifdef __CUDACC__

template <auto Kernel, class Index, class... Parameters>
constexpr auto entry_point(void (*)(Index, Parameters...)) {
  return runner<passed_t<Index>>::template entry_point<Kernel, passed_t<Parameters>...>();
}

#else

template <class T, T... Values>
struct positions {};

// The address of the LaunchSpace follows those of the arguments.
template <auto Kernel, class Index, class... Arguments, int... Positions>
DS_JIT_DETAIL_INLINE void unpack(long long begin, long long end, void* const* addresses,
                                 positions<int, Positions...> /*unused*/) {
  runner<Index>::template run<Kernel>(
      begin, end, *static_cast<const LaunchSpace*>(addresses[sizeof...(Positions)]),
      *static_cast<const Arguments*>(addresses[Positions])...);
}

template <auto Kernel, class Index, class... Parameters>
DS_JIT_DETAIL_INLINE void run_range(void (*)(Index, Parameters...), long long begin, long long end,
                                    void* const* addresses) {
  unpack<Kernel, passed_t<Index>, passed_t<Parameters>...>(
      begin, end, addresses, __make_integer_seq<positions, int, sizeof...(Parameters)>());
}

#endif

}  // namespace ds_jit::detail
