// Finds the tile of a grouped product that a block computes. Only the GPU knows how many rows each
// expert has, so the host launches enough blocks for any division, and the spare ones find nothing.
#pragma once

#include "kernels_src/common/shared_tile.h"
#include "kernels_src/ops/ragged/running_sum.h"
#include "kernels_src/ops/ragged/tables.h"
#include "kernels_src/ops/ragged/weights.h"

namespace ds_jit::ragged {

struct ExpertTile {
  // Starts to copy the input and the weights from this depth on into `stage`, as one group.
  template <class T, int Bits, int Threads, class Stage>
  __forceinline__ void start_fetching(const GroupedProduct& product, Stage& stage,
                                      int depth) const {
    if (const int left = product.depth - depth; left > 0) {
      const T* input = static_cast<const T*>(product.input) + (int64_t{first_row} * product.depth);
      stage.input.template start_filling<Threads>(input + depth, product.depth, rows, left);
      constexpr int kParts = Weights<T, Bits>::kParts;
      const int width = product.columns / kParts, first = first_column / kParts;
      const auto* weights = static_cast<const uint16_t*>(product.weights) +
                            (((int64_t{expert} * product.depth) + depth) * width);
      stage.weights.template start_filling<Threads>(weights + first, width, left, width - first);
    }
    gpu::commit_copies();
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
