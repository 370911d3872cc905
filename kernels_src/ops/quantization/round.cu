#include "kernels_src/common/random.h"
#include "kernels_src/ops/quantization/integers.h"

namespace ds_jit::quantization {

template <class T, int Lanes>
__forceinline__ void round_group(const Rounding& args) {
  const int64_t start = gpu::this_row() * args.matrix.columns;
  const auto row = gpu::hold_row<T, Lanes>(args.data, start, gpu::this_width(args.matrix));
  const Range range(row, args.asymmetric);

  // In double, and in these orders, to give DeepSpeed's bits.
  const double span = range.span() + 1e-5;
  const auto levels = static_cast<double>(1 << args.bits);
  const auto direct = static_cast<float>(args.asymmetric ? span / levels : levels / span);
  const float step = args.asymmetric ? direct : __fdividef(1, direct);
  const float scale = args.asymmetric ? __fdividef(1, direct) : direct;
  const float origin = args.asymmetric ? range.low : 0;
  const uint64_t key = args.randomness.key();

  row.each([&](const auto& values, int column) {
    const auto store = [&](const auto& to_level) {
      gpu::packet_of<T, Lanes>([&](int i) {
        return fmaf(to_level((values[i] - origin) * scale, i), step, origin);
      }).store_at(args.data, start + column);
    };
    if (args.randomness.enabled) {
      // Not clamped, which would bias the largest values.
      const gpu::RandomBits random_bits(key, args.randomness.call, start + column);
      store([&](float scaled, int i) {
        const float below = floorf(scaled);
        return below + (random_bits.uniform(i) < scaled - below ? 1.0F : 0.0F);
      });
    } else {
      store([&](float scaled, int) {
        return args.asymmetric ? roundf(scaled)
                               : static_cast<float>(nearest_code(scaled, args.bits));
      });
    }
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) round_to_levels(const Rounding args) {
  args.matrix.packed ? round_group<T, gpu::kLanesOf<T>>(args) : round_group<T, 1>(args);
}

}  // namespace ds_jit::quantization
