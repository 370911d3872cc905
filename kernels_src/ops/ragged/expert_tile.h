// Finds the tile of a grouped product that a block computes. Only the GPU knows how many rows each
// expert has, so the host launches enough blocks for any division, and the spare ones find nothing.
#pragma once

#include "kernels_src/ops/ragged/running_sum.h"
#include "kernels_src/ops/ragged/tables.h"

namespace ds_jit::ragged {

struct ExpertTile {
  template <class T>
  __forceinline__ const T* input(const GroupedProduct& product) const {
    return static_cast<const T*>(product.input) + (int64_t{first_row} * product.depth);
  }

  // The start of a row of the expert's weights, which have `width` of T in each.
  template <class T>
  __forceinline__ const T* weights(const GroupedProduct& product, int row, int width) const {
    return static_cast<const T*>(product.weights) +
           (((int64_t{expert} * product.depth) + row) * width);
  }

  int expert;
  int first_row, rows;  // A spare block has no rows.
  int first_column;
};

__forceinline__ int end_of(const GroupedProduct& product, int expert) {
  if (expert < 0) return 0;
  if (product.expert_ends == nullptr) return product.rows;
  const int64_t end = product.expert_ends[expert];
  require(end >= 0 && end <= product.rows);
  return static_cast<int>(end);
}

// The tiles are numbered by expert, then by column and then by row, so that blocks which run at the
// same time read the same weights. Each lane looks at one expert.
template <int Rows, int Columns>
__forceinline__ ExpertTile find_tile(const GroupedProduct& product) {
  const int tiles_across = (product.columns + Columns - 1) / Columns;
  auto number = static_cast<int>(blockIdx.x);
  for (int first = 0; first < product.experts; first += gpu::kWarp) {
    const int expert = first + gpu::this_lane();
    const int start = expert < product.experts ? end_of(product, expert - 1) : product.rows;
    const int rows = expert < product.experts ? end_of(product, expert) - start : 0;
    require(rows >= 0);
    const int tiles_down = (rows + Rows - 1) / Rows;
    const int tiles_so_far = running_sum(tiles_down * tiles_across);
    const int lane = __popc(__ballot_sync(~0U, tiles_so_far <= number));
    if (lane < gpu::kWarp) {
      const auto of_expert = [&](int value) { return __shfl_sync(~0U, value, lane); };
      const int down = of_expert(tiles_down);
      const int within = number - of_expert(tiles_so_far) + (down * tiles_across);
      const int row = within % down * Rows;
      return {first + lane, of_expert(start) + row, min(Rows, of_expert(rows) - row),
              within / down * Columns};
    }
    number -= of_last_lane(tiles_so_far);
  }
  return {};
}

}  // namespace ds_jit::ragged
