#include <assert.h>  // NOLINT(modernize-deprecated-headers)

#include "floats.h"
#include "gpu/sweep.h"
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

// `source_of` says which stored group becomes a group of the output.
template <class T, class Source>
__forceinline__ void decode_groups(const FloatCoding& job, const Source& source_of) {
  const FloatCoder coder(job.format);
  with_width(job.format.bits, [&](auto kind) {
    using Width = decltype(kind);
    gpu::sweep<T, kFloatLanes, kFloatSweep.packets>(
        job.matrix, job.values, [&](const gpu::Place& place) {
          const int64_t group = source_of(place.row);
          typename Width::Codes codes;
          typename Width::Scale scale;
          codes.load(Width::place(job, group, place.column));
          scale.load(Width::place(job, group, job.matrix.columns));
          return [=](int lane) {
            return coder.value_of(codes.field(lane * Width::kBits, Width::kBits)) *
                   __uint_as_float(scale.field(0, 32));
          };
        });
  });
}

template <class T>
__global__ void decode_floats(const FloatCoding job) {
  decode_groups<T>(job, [](int64_t group) { return group; });
}

template <class T>
__global__ void decode_slices(const FloatCoding job) {
  decode_groups<T>(job, [&](int64_t group) {
    const int slice = job.slices[group / job.slice_groups];
    assert(slice >= 0 && slice < job.slice_count &&
           "give indexes below the first dimension's size");
    return (slice * job.slice_groups) + (group % job.slice_groups);
  });
}

}  // namespace ds_jit::quantization
