#include <assert.h>  // NOLINT(modernize-deprecated-headers)

#include "kernels_src/common/sweep.h"
#include "kernels_src/ops/quantization/floats.h"
#include "kernels_src/ops/quantization/integers.h"

namespace ds_jit::quantization {

template <class T, class Encode>
__forceinline__ void encode_group(const FloatCoding& args, const Encode& encode) {
  const int64_t group = gpu::this_row();
  const int64_t start = group * args.matrix.columns;
  const int width = gpu::this_width(args.matrix);
  const auto row = gpu::hold_row<T, kFloatLanes>(args.values, start, width);
  const float peak = Range(row, false).high;
  const float shrink = peak > 0x1p126F ? 0.25F : 1;  // The fast division gives 0 beyond that.
  const float scale = peak == 0 ? 0 : __fdividef(args.format.largest * shrink, peak * shrink);

  row.each([&](const auto& values, int column) {
    const auto scaled =
        gpu::packet_of<float, kFloatLanes>([&](int i) { return values[i] * scale; });
    const auto codes = encode(scaled, start + column);
    with_width(args.format.bits, [&](auto kind) {
      using Width = decltype(kind);
      typename Width::Codes packed{};
      unrolled<kFloatLanes>(
          [&](int i) { packed.add_field(i * Width::kBits, Width::kBits, codes[i]); });
      packed.store(Width::place(args, group, column));
    });
  });

  if (threadIdx.x != 0 || width == 0) return;
  with_width(args.format.bits, [&](auto kind) {
    typename decltype(kind)::Scale stored{};
    stored.add_field(0, 32, __float_as_uint(__fdividef(peak, args.format.largest)));
    stored.store(decltype(kind)::place(args, group, width));
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) encode_floats(const FloatCoding args) {
  const FloatCoder coder(args.format);
  encode_group<T>(args, [&](const auto& values, int64_t) {
    return gpu::packet_of<unsigned, kFloatLanes>([&](int i) { return coder.nearest(values[i]); });
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2)
    encode_floats_randomly(const FloatCoding args) {
  const FloatCoder coder(args.format);
  const uint64_t key = args.randomness.key();
  encode_group<T>(args, [&](const auto& values, int64_t index) {
    const gpu::RandomBits random_bits(key, args.randomness.call, index);
    return gpu::packet_of<unsigned, kFloatLanes>(
        [&](int i) { return coder.stochastic(values[i], random_bits, i); });
  });
}

// `source_of` says which stored group becomes a group of the output.
template <class T, class Source>
__forceinline__ void decode_groups(const FloatCoding& args, const Source& source_of) {
  const FloatCoder coder(args.format);
  with_width(args.format.bits, [&](auto kind) {
    using Width = decltype(kind);
    gpu::sweep<T, kFloatLanes, kFloatSweep.packets>(
        args.matrix, args.values, [&](const gpu::Place& place) {
          const int64_t group = source_of(place.row);
          typename Width::Codes codes;
          typename Width::Scale scale;
          codes.load(Width::place(args, group, place.column));
          scale.load(Width::place(args, group, args.matrix.columns));
          return [=](int lane) {
            return coder.value_of(codes.field(lane * Width::kBits, Width::kBits)) *
                   __uint_as_float(scale.field(0, 32));
          };
        });
  });
}

template <class T>
__global__ void decode_floats(const FloatCoding args) {
  decode_groups<T>(args, [](int64_t group) { return group; });
}

template <class T>
__global__ void decode_slices(const FloatCoding args) {
  decode_groups<T>(args, [&](int64_t group) {
    const int slice = args.slices[group / args.slice_groups];
    assert(slice >= 0 && slice < args.slice_count &&
           "give indexes below the first dimension's size");
    return (slice * args.slice_groups) + (group % args.slice_groups);
  });
}

}  // namespace ds_jit::quantization
