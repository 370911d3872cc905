// Multiplies each expert's rows by that expert's weights, all in one launch.

#include "kernels_src/ops/ragged/warp_product.h"
#include "kernels_src/ops/ragged/warpgroup_product.h"

namespace ds_jit::ragged {

template <int Rows>
constexpr bool kUsesWarpgroups = gpu::kHasWarpgroups && Rows == kManyRows;

// The host reads the size of a block from these bounds.
template <class T, int Bits, int Rows>
__global__ void __launch_bounds__(kUsesWarpgroups<Rows> ? kWarpgroupThreads
                                                        : product_tiling(Rows).threads(),
                                  1) multiply_groups(const GroupedProduct product) {
  const ExpertTile place = find_tile<Rows, product_tiling(Rows).columns()>(product);
  if (place.rows == 0) return;
  if constexpr (!kUsesWarpgroups<Rows>) {
    WarpProduct<T, Bits, Rows> tile(product, place);
    tile.multiply();
    tile.write_output();
  } else if constexpr (Bits == 16) {
    WarpgroupProduct<T, Bits, FloatShare<T>>(product, place).compute();
  } else {
    WarpgroupProduct<T, Bits, IntegerShare<T, Bits>>(product, place).compute();
  }
}

}  // namespace ds_jit::ragged
