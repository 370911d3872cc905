#include <assert.h>  // NOLINT(modernize-deprecated-headers)

#include "floats.h"
#include "gpu/tiles.h"
#include "integers.h"

namespace ds_jit::quantization {

template <class T, class Encode>
__forceinline__ void encode_group(const FloatCoding& job, const Encode& encode) {
  const int64_t group = gpu::this_row();
  const int64_t start = group * job.matrix.columns;
  const int width = gpu::this_width(job.matrix);
  const auto row = gpu::hold_row<T, kFloatLanes>(job.values, start, width);
  const float peak = Range(row, false).high;
  const float scale = peak == 0 ? 0 : __fdividef(job.format.largest, peak);

  row.each([&](const auto& values, int column) {
    const auto scaled =
        gpu::packet_of<float, kFloatLanes>([&](int i) { return values[i] * scale; });
    const auto codes = encode(scaled, start + column);
    with_width(job.format.bits, [&](auto kind) {
      using Width = decltype(kind);
      typename Width::Codes packed{};
      unrolled<kFloatLanes>(
          [&](int i) { packed.add_field(i * Width::kBits, Width::kBits, codes[i]); });
      packed.store(Width::place(job, group, column));
    });
  });

  if (threadIdx.x != 0 || width == 0) return;
  with_width(job.format.bits, [&](auto kind) {
    typename decltype(kind)::Scale stored{};
    stored.add_field(0, 32, __float_as_uint(__fdividef(peak, job.format.largest)));
    stored.store(decltype(kind)::place(job, group, width));
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) encode_floats(const FloatCoding job) {
  const FloatCoder coder(job.format);
  encode_group<T>(job, [&](const auto& values, int64_t) {
    return gpu::packet_of<unsigned, kFloatLanes>([&](int i) { return coder.nearest(values[i]); });
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2)
    encode_floats_randomly(const FloatCoding job) {
  const FloatCoder coder(job.format);
  encode_group<T>(job, [&](const auto& values, int64_t index) {
    const gpu::Dice dice(job.randomness.seed, job.randomness.call, index);
    return gpu::packet_of<unsigned, kFloatLanes>(
        [&](int i) { return coder.stochastic(values[i], dice, i); });
  });
}

__forceinline__ int64_t source_of(const FloatCoding& job, int64_t group) {
  if (job.slices == nullptr) return group;
  const int slice = job.slices[group / job.slice_groups];
  assert(slice >= 0 && slice < job.slice_count && "give indexes below the first dimension's size");
  return (slice * job.slice_groups) + (group % job.slice_groups);
}

template <class T>
__global__ void decode_floats(const FloatCoding job) {
  const gpu::Tile<kFloatLanes> tile(job.matrix);
  const FloatCoder coder(job.format);
  int64_t sources[gpu::kPacketsInFlight];
  tile.each_row([&](int i, int64_t group) { sources[i] = source_of(job, group); });

  with_width(job.format.bits, [&](auto kind) {
    using Width = decltype(kind);
    typename Width::Codes codes[gpu::kPacketsInFlight];
    typename Width::Scale scales[gpu::kPacketsInFlight];
    tile.each_row([&](int i, int64_t) {
      codes[i].load(Width::place(job, sources[i], tile.column()));
      scales[i].load(Width::place(job, sources[i], job.matrix.columns));
    });
    tile.each_row([&](int i, int64_t group) {
      const float scale = __uint_as_float(scales[i].field(0, 32));
      gpu::packet_of<T, kFloatLanes>([&](int lane) {
        return coder.value_of(codes[i].field(lane * Width::kBits, Width::kBits)) * scale;
      }).store_at(job.values, (group * job.matrix.columns) + tile.column());
    });
  });
}

}  // namespace ds_jit::quantization
