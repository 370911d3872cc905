// On a GPU, every thread of a team runs the code outside the team's loops, with its own local
// variables. That gives the CPU's result only if that code writes no shared memory, and the loops
// change none of those variables. Clang's optimised IR shows whether a kernel keeps to that.
#pragma once

#include <optional>
#include <string_view>

#include "jit/clang.h"
#include "jit/job.h"

namespace ds_jit::jit {

// What the kernel does, and the remedy. There is none for a kernel that does not compile for the
// CPU, since that is CUDA code and may count on the whole block.
std::optional<std::string_view> obstacle_to_a_team_of_threads(const Job& job, const Clang& clang);

}  // namespace ds_jit::jit
