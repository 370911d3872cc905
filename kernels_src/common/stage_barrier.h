// Defines a barrier in shared memory at which some threads arrive and others wait, so that they can
// hand the stages of a pipeline to each other. It needs sm_90 or later.
#pragma once

#include "kernels_src/common/shared_tile.h"

namespace ds_jit::gpu {

class StageBarrier {
 public:
  // How many arrivals end each round. One thread sets it, before a barrier of the whole block.
  __forceinline__ void expect(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }

  __forceinline__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  // Returns at once. The arrival follows the copies that this thread has started.
  __forceinline__ void arrive_after_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(address()) : "memory");
  }

  // The round must be the current one, or the one that has just ended.
  __forceinline__ void wait(unsigned round) {
    asm volatile(
        "{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1; "
        "@!over bra again; }" ::"r"(address()),
        "r"(round % 2)
        : "memory");
  }

 private:
  [[nodiscard]] __forceinline__ unsigned address() const { return shared_address(&state_); }

  uint64_t state_;
};

}  // namespace ds_jit::gpu
