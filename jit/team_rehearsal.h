// On a GPU, every thread of a team runs the code outside the team's loops, with its own local
// variables. That gives the CPU's result only if that code writes no shared memory, and the loops
// change none of those variables. A rehearsal shows whether a kernel keeps to that: NVRTC compiles
// it to PTX with the loops marked.
#pragma once

#include <optional>
#include <string_view>

#include "jit/job.h"

namespace ds_jit::jit {

struct Rehearsal {
  // What keeps the kernel from running on a whole block, and the remedy.
  std::optional<std::string_view> obstacle;
  // It reads threadIdx or works with its warp, so one thread cannot stand in for the block.
  bool counts_on_its_threads = false;

  static Job job_for(Job job);
  static Rehearsal of(const Binary& ptx);
};

}  // namespace ds_jit::jit
