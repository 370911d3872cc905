// The entry point of a portable kernel whose first parameter is a ds_jit::team.
#pragma once

#include <ds_jit/detail/entry.h>
#include <ds_jit/detail/team.h>

namespace ds_jit::detail {

template <>
struct parameter_of<team> {
  static constexpr Parameter value{Passing::kTeam, DType::kInt64, false, sizeof(team)};
};

#ifdef __CUDACC__

// See jit/team_rehearsal.h.
#ifdef DS_JIT_DETAIL_TEAM_OF_ONE
constexpr bool kIsTeamOfOne = true;
#else
constexpr bool kIsTeamOfOne = false;
#endif
#ifdef DS_JIT_DETAIL_REHEARSAL
constexpr bool kIsRehearsal = true;
#else
constexpr bool kIsRehearsal = false;
#endif

// Only what nobody writes may be __restrict__, since the mark lets a load cross a barrier.
template <class Argument, class Address>
__forceinline__ Argument unaliased_if_constant(const Argument& argument, Address address) {
  if constexpr (parameter_of<Argument>::value.writable) {
    return argument;
  } else {
    return unaliased<Argument>::rebuild(argument, address);
  }
}

// Without a least number of blocks, ptxas saves registers by issuing only a few of a batch's loads
// at a time.
template <auto Kernel, class Runner, class... Arguments>
__global__ void __launch_bounds__(kMaxTeamThreads, 2)
    for_each_team(LaunchSpace space, Arguments... arguments,
                  typename unaliased<Arguments>::type... addresses) {
  if (kIsTeamOfOne && threadIdx.x != 0) return;
#pragma unroll 1
  for (long long position = blockIdx.x; position < space.indices.count; position += gridDim.x) {
    TeamState state{kIsTeamOfOne, ReadAhead(space, position)};
    const team own = Runner::at(position, state);
    if (kIsRehearsal || space.has_aliases) {
      Kernel(own, arguments...);
    } else {
      Kernel(own, unaliased_if_constant(arguments, addresses)...);
    }
  }
}

#endif

template <>
struct runner<team> {
#ifdef __CUDACC__
  static constexpr team at(long long position, TeamState& state) { return {position, &state}; }

  template <auto Kernel, class... Arguments>
  static constexpr auto entry_point() {
    return &for_each_team<Kernel, runner, Arguments...>;
  }
#else
  template <auto Kernel, class... Arguments>
  static DS_JIT_DETAIL_INLINE void run(long long begin, long long end, const LaunchSpace& /*space*/,
                                       const Arguments... arguments) {
    for (long long position = begin; position < end; ++position) {
      Kernel(team(position, nullptr), arguments...);
    }
  }
#endif
};

}  // namespace ds_jit::detail
