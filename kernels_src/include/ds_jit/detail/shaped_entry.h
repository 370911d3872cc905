// The entry point of a portable kernel whose first parameter is a ds_jit::index.
#pragma once

#include <ds_jit/detail/entry.h>
#include <ds_jit/detail/view.h>

namespace ds_jit::detail {

template <int Rank>
struct parameter_of<index<Rank>> {
  static constexpr Parameter value{Passing::kIndex, DType::kInt64, false, Rank * sizeof(long long)};
};
template <class T, int Rank>
struct parameter_of<view<T, Rank>> {
  static constexpr Parameter flat = parameter_of<span<T>>::value;
  static constexpr Parameter value{Passing::kView, flat.dtype, flat.writable, sizeof(view<T, Rank>),
                                   flat.alignment};
};

#ifdef __CUDACC__

template <class T, int Rank>
struct unaliased<view<T, Rank>> {
  using type = T* __restrict__;
  static __forceinline__ view<T, Rank> rebuild(const view<T, Rank>& old, T* address) {
    return view_editor::with_data(old, address);
  }
};

template <auto Kernel, class Runner, class... Arguments>
__global__ void __launch_bounds__(kThreadsPerBlock)
    for_each_position(LaunchSpace space, Arguments... arguments,
                      typename unaliased<Arguments>::type... addresses) {
  const auto in_a_batch = [&](long long flat) {  // There are batches only if the views match.
    Runner::template call<Kernel, true>(Runner::locate(flat, space),
                                        unaliased<Arguments>::rebuild(arguments, addresses)...);
  };
  const auto singly = [&](long long flat) {
    const auto position = Runner::locate(flat, space);
    if (space.views_match) return Runner::template call<Kernel, true>(position, arguments...);
    Runner::template call<Kernel, false>(position, arguments...);
  };
  deal_indices<batch_size_of<Arguments...>()>(space.indices, in_a_batch, singly);
}

#endif

template <int Rank>
struct runner<index<Rank>> {
  static DS_JIT_DETAIL_INLINE index<Rank> locate(long long flat, const LaunchSpace& space) {
    index<Rank> position;
    position.row_major_ = flat;
    auto rest = static_cast<unsigned long long>(flat);
    for (int axis = Rank - 1; axis > 0; --axis) {
      position.along_[axis] = rest % space.shape[axis];
      rest /= space.shape[axis];
    }
    position.along_[0] = rest;
    return position;
  }

  template <auto Kernel, bool ViewsMatch, class... Arguments>
  static DS_JIT_DETAIL_INLINE void call(index<Rank> position, const Arguments&... arguments) {
    position.is_offset_ = ViewsMatch;
    if constexpr (ViewsMatch) {
      Kernel(position, view_editor::with_unit_stride<Rank>(arguments)...);
    } else {
      Kernel(position, arguments...);
    }
  }

#ifdef __CUDACC__

  template <auto Kernel, class... Arguments>
  static constexpr auto entry_point() {
    return &for_each_position<Kernel, runner, Arguments...>;
  }

#else

  template <auto Kernel, class... Arguments>
  static DS_JIT_DETAIL_INLINE void run(long long begin, long long end, const LaunchSpace space,
                                       const Arguments... arguments) {
    constexpr long long kWorthALoop = 256;
    if (!space.views_match) return run_rows<Kernel, false>(begin, end, space, arguments...);
    if (space.shape[Rank - 1] >= kWorthALoop) {
      return run_rows<Kernel, true>(begin, end, space, arguments...);
    }
    // The divisions disappear unless the kernel looks at its coordinates.
    DS_JIT_DETAIL_INTERLEAVE
    for (long long flat = begin; flat < end; ++flat) {
      call<Kernel, true>(locate(flat, space), arguments...);
    }
  }

  template <auto Kernel, bool ViewsMatch, class... Arguments>
  static DS_JIT_DETAIL_INLINE void run_rows(long long begin, long long end,
                                            const LaunchSpace& space,
                                            const Arguments&... arguments) {
    while (begin < end) {
      const index<Rank> first = locate(begin, space);
      const long long width = min(end - begin, space.shape[Rank - 1] - first[Rank - 1]);
      DS_JIT_DETAIL_INTERLEAVE
      for (long long step = 0; step < width; ++step) {
        index<Rank> position = first;
        position.along_[Rank - 1] += step;
        position.row_major_ += step;
        call<Kernel, ViewsMatch>(position, arguments...);
      }
      begin += width;
    }
  }

#endif
};

}  // namespace ds_jit::detail
