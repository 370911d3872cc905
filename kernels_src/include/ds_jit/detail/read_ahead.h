// While a team reduces its row a second time, it loads nothing from memory. So it then asks the L2
// cache for the row of a team that will start soon. One reduction alone keeps the bus full.
#pragma once

#include <ds_jit/detail/config.h>
#include <ds_jit/detail/index_space.h>

#ifdef __CUDACC__

namespace ds_jit::detail {

class ReadAhead {
 public:
  constexpr ReadAhead(const LaunchSpace& space, long long team)
      : rows_(space.team_rows), team_(team), teams_(space.indices.count) {}

  // Only a team that reads exactly its own row is a sign that the later team will do so too.
  template <class... T>
  DS_JIT_DETAIL_INLINE void before_reducing([[maybe_unused]] long long count,
                                            [[maybe_unused]] const T*... rows) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 12 && !defined(DS_JIT_DETAIL_REHEARSAL)
    if (++reductions_ != 2 || threadIdx.x != 0 || team_ + rows_.ahead >= teams_) return;
    const unsigned long long own = rows_.first + (team_ * rows_.bytes);
    // If the row's address were compared as a number, NVRTC would forget that it is __restrict__.
    const auto is_own = [&](const auto* row) {
      return row == reinterpret_cast<const void*>(own) && count * sizeof(*row) == rows_.bytes;
    };
    if (!(is_own(rows) || ...)) return;
    asm volatile(
        "cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(own + (rows_.ahead * rows_.bytes)),
        "r"(rows_.bytes));
#endif
  }

 private:
  TeamRows rows_;
  long long team_, teams_;
  int reductions_ = 0;
};

}  // namespace ds_jit::detail

#endif
