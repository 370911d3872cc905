#include "gpu/random.h"
#include "integers.h"

namespace ds_jit::quantization {

template <class T, int Lanes>
__forceinline__ void round_group(const Rounding& job) {
  const int64_t start = gpu::this_row() * job.matrix.columns;
  const auto row = gpu::hold_row<T, Lanes>(job.data, start, gpu::this_width(job.matrix));
  const Range range(row, job.asymmetric);

  // In double, and in these orders, to give DeepSpeed's bits.
  const double span = range.span() + 1e-5;
  const auto levels = static_cast<double>(1 << job.bits);
  const auto direct = static_cast<float>(job.asymmetric ? span / levels : levels / span);
  const float step = job.asymmetric ? direct : __fdividef(1, direct);
  const float scale = job.asymmetric ? __fdividef(1, direct) : direct;
  const float origin = job.asymmetric ? range.low : 0;

  row.each([&](const auto& values, int column) {
    const auto store = [&](const auto& to_level) {
      gpu::packet_of<T, Lanes>([&](int i) {
        return fmaf(to_level((values[i] - origin) * scale, i), step, origin);
      }).store_at(job.data, start + column);
    };
    if (job.randomness.enabled) {
      // Not clamped, which would bias the largest values.
      const gpu::Dice dice(job.randomness.seed, job.randomness.call, start + column);
      store([&](float scaled, int i) {
        const float below = floorf(scaled);
        return below + (dice.uniform(i) < scaled - below ? 1.0F : 0.0F);
      });
    } else {
      store([&](float scaled, int) {
        return job.asymmetric ? roundf(scaled) : static_cast<float>(nearest_code(scaled, job.bits));
      });
    }
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) round_to_levels(const Rounding job) {
  job.matrix.packed ? round_group<T, gpu::kLanesOf<T>>(job) : round_group<T, 1>(job);
}

}  // namespace ds_jit::quantization
