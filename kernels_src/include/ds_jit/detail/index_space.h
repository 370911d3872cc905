// How a portable kernel's indices are dealt to a GPU's threads. Both sides compile this file.
#pragma once

#include <ds_jit/detail/parameter.h>

namespace ds_jit::detail {

constexpr int kThreadsPerBlock = 256;

// One element for each thread keeps too few loads in flight to fill the memory bus. So in the
// first blocks a thread runs a batch of indices, and in the others it runs them singly.
struct IndexSpace {
  long long count;
  unsigned batched_blocks;
};

constexpr int batch_size(const Parameter* parameters, unsigned long long count) {
  for (unsigned long long i = 0; i < count; ++i) {
    if (parameters[i].passing != Passing::kValue && parameters[i].alignment < 4) return 8;
  }
  return 4;
}

}  // namespace ds_jit::detail
