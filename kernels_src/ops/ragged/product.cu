// Multiplies each expert's rows by that expert's weights, all in one launch.

#include "kernels_src/ops/ragged/warp_product.h"
#include "kernels_src/ops/ragged/warpgroup_product.h"

namespace ds_jit::ragged {

template <class T, int Bits, int Rows>
__global__ void __launch_bounds__(product_tiling(Rows).threads())
    multiply_groups(const GroupedProduct product) {
  const ExpertTile place = find_tile<Rows, product_tiling(Rows).columns()>(product);
  if (place.rows == 0) return;
  const auto compute = [](auto tile) {
    tile.multiply();
    tile.write_output();
  };
  if constexpr (!gpu::kHasWarpgroups || Rows == kFewRows) {
    compute(WarpProduct<T, Bits, Rows>(product, place));
  } else if constexpr (Bits == 16) {
    compute(WarpgroupProduct<T, Bits, FloatShare<T>>(product, place));
  } else {
    compute(WarpgroupProduct<T, Bits, IntegerShare<T, Bits>>(product, place));
  }
}

}  // namespace ds_jit::ragged
