// Decides when one __device__ variable is copied between the modules of the kernels that share it.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/loader/function.h"

namespace ds_jit::runtime {

// The variable in one kernel's module.
struct VariableCopy {
  const Function* function = nullptr;
  std::span<std::byte> bytes;
  bool may_be_written = false;
};

// Machine code does not show what is written, so the bytes are compared when the kernel changes.
class SharedOnCpu {
 public:
  void before_launch(const VariableCopy& copy);

 private:
  VariableCopy newest_;                   // Has no function until a kernel has written.
  std::set<const Function*> up_to_date_;  // Those whose copy equals the newest.
  VariableCopy last_run_;
  std::string digest_before_;  // Of that copy, from before its kernel ran.
};

// One copy is the home of the value. A kernel fetches from there before it runs, and stores there
// afterwards if it may write. Both are queued on its stream, so nothing waits and a graph replays
// them. The first writer's copy is the home, so a kernel that shares nothing copies nothing.
class SharedOnGpu {
 public:
  struct Queue {
    int gpu;
    void* stream;
    bool is_captured;
  };

  // A second writer would store into the first one's copy, which may be scratch space in use on
  // another stream. So the home moves to a module that never runs, unless a graph relies on it.
  [[nodiscard]] bool wants_spare(const VariableCopy& copy, const Queue& queue) const;

  void before_launch(const VariableCopy& copy, const Queue& queue);
  // `spare` has no function if none could be loaded.
  void after_launch(const VariableCopy& copy, const Queue& queue, const VariableCopy& spare);

  // Whether this kernel stores into another writer's copy, because the home could not move.
  [[nodiscard]] bool disturbs_another(const VariableCopy& copy) const {
    return copy.may_be_written && home_.may_be_written && home_.function != copy.function;
  }

 private:
  [[nodiscard]] bool is_mirror(const VariableCopy& copy) const;
  void store(const VariableCopy& copy, const Queue& queue);

  VariableCopy home_;  // Has no function until a kernel that may write is launched.
  bool home_may_move_ = true;
  // Readers that were captured before there was a home. They never fetch, so writers store to them.
  std::vector<VariableCopy> mirrors_;
  // By stream too, since a fetch that is queued on one stream may be too late for another.
  std::set<std::pair<const Function*, void*>> up_to_date_;
  bool a_graph_writes_ = false;  // Replays are not seen here, so then nothing is known up to date.
};

}  // namespace ds_jit::runtime
