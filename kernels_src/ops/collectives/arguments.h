// Defines what one launch of the sum covers. Both the kernel and the host compile this file.
#pragma once

namespace ds_jit::collectives {

constexpr int kTileElements = 4096;  // A launch has one index for each tile.

struct Sum {
  void* const* terms;  // One array for each rank.
  int ranks, length;
  int first_replaced, last_replaced;  // The sum overwrites the terms of these ranks.
};

}  // namespace ds_jit::collectives
