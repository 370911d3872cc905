// Gives the size of a SharedTile. Both the kernels and the host compile this file.
#pragma once

#include "kernels_src/common/shapes.h"

namespace ds_jit::gpu {

constexpr int tile_bytes(int rows, int columns) { return rows * ((2 * columns) + kPacketBytes); }

}  // namespace ds_jit::gpu
