// Defines how the attention and the grouped product are divided among blocks and warps. Both the
// kernels and the host compile this file. The tilings for every GPU need no more shared memory than
// the 99 KiB that sm_86 allows.
#pragma once

#include "kernels_src/common/tile_bytes.h"

namespace ds_jit::ragged {

struct AttentionTiling {
  int warps, rows_in_warp;
  int keys;    // For one step. A page must be a multiple of it.
  int stages;  // How many steps' keys and values the shared memory holds.

  [[nodiscard]] constexpr int threads() const { return warps * gpu::kWarp; }
  [[nodiscard]] constexpr int rows() const { return warps * rows_in_warp; }
  [[nodiscard]] constexpr int shared_bytes(int head) const {
    return gpu::tile_bytes(rows() + (2 * stages * keys), head);
  }
};

// Decoding is limited by memory, so each block is one warp with several loads in flight. Prompts
// are limited by arithmetic, so each warp has as many rows as its registers can hold.
constexpr AttentionTiling attention_tiling(int head, bool decodes) {
  if (decodes) return {1, 16, head <= 128 ? 32 : 16, 2};
  return head <= 128 ? AttentionTiling{4, 32, 64, 1} : AttentionTiling{4, 16, 32, 1};
}

constexpr int kColumnsInWarp = 64;
constexpr int kFewRows = 16;
constexpr int kManyRows = 128;

struct ProductTiling {
  int warps_down, warps_across, warps_deep;
  int depth;  // For one step.
  int stages;

  [[nodiscard]] constexpr int warps() const { return warps_down * warps_across * warps_deep; }
  [[nodiscard]] constexpr int threads() const { return warps() * gpu::kWarp; }
  [[nodiscard]] constexpr int columns() const { return warps_across * kColumnsInWarp; }
  [[nodiscard]] constexpr int shared_bytes(int rows, int weight_bits) const {
    return stages *
           (gpu::tile_bytes(rows, depth) + gpu::tile_bytes(depth, columns() * weight_bits / 16));
  }
};

// With few rows, narrow tiles give every multiprocessor some of the weights to read.
constexpr ProductTiling product_tiling(int rows) {
  return rows == kFewRows ? ProductTiling{1, 1, 4, 128, 4} : ProductTiling{2, 4, 1, 32, 3};
}

// On sm_90a, many rows go to warpgroups, with the same tiles, more shared memory, and one more
// warpgroup that fetches.
constexpr int kWarpgroupThreads = product_tiling(kManyRows).threads() + (4 * gpu::kWarp);
constexpr int kWarpgroupSharedBytes = 192 * 1024;

}  // namespace ds_jit::ragged
