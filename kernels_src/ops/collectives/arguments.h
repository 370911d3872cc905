// Defines what one launch of the sum covers. Both the kernel and the host compile this file.
#pragma once

namespace ds_jit::collectives {

constexpr int kTileElements = 4096;  // A launch has one index for each tile.

struct Sum {
  const void* const* terms;  // One array for each rank.
  void* result;              // It may be one of the terms.
  int ranks, length;
};

}  // namespace ds_jit::collectives
