#include "gpu/tiles.h"
#include "integers.h"

namespace ds_jit::quantization {

// A Decoder is made for a group, and gives the value of a lane of its codes.
template <class T, class Decoder, int Bits, int Lanes>
__forceinline__ void decode_tile(const Dequantization& job) {
  const gpu::Tile<Lanes> tile(job.matrix);
  const auto index_in = [&](int64_t group) { return (group * job.matrix.columns) + tile.column(); };
  Codes<Bits, Lanes> codes[gpu::kPacketsInFlight];
  Decoder decoders[gpu::kPacketsInFlight];
  tile.each_row([&](int i, int64_t group) {
    codes[i] = Codes<Bits, Lanes>::at(job.input.codes, index_in(group));
    decoders[i] = Decoder::of(job, group);
  });
  tile.each_row([&](int i, int64_t group) {
    gpu::packet_of<T, Lanes>([&](int lane) {
      return decoders[i](codes[i], lane);
    }).store_at(job.output, index_in(group));
  });
}

template <class T, class Decoder, int Bits>
__forceinline__ void decode(const Dequantization& job) {
  job.matrix.packed ? decode_tile<T, Decoder, Bits, gpu::kLanesOf<T>>(job)
                    : decode_tile<T, Decoder, Bits, kLooseLanes>(job);
}

struct SignedDecoder {
  static __forceinline__ SignedDecoder of(const Dequantization& job, int64_t group) {
    return {Grid::of(job.input, group)};
  }
  template <class Codes>
  __forceinline__ float operator()(const Codes& codes, int lane) const {
    return grid.value_of(codes.as_signed(lane));
  }

  Grid grid;
};

template <class T>
__global__ void __launch_bounds__(gpu::kTileThreads, 5) dequantize(const Dequantization job) {
  job.input.bits == 8 ? decode<T, SignedDecoder, 8>(job) : decode<T, SignedDecoder, 4>(job);
}

// The usual cases compile in half the time on their own.
template <class T>
__global__ void __launch_bounds__(gpu::kTileThreads, 5) dequantize_8(const Dequantization job) {
  decode_tile<T, SignedDecoder, 8, gpu::kLanesOf<T>>(job);
}

template <class T>
__global__ void __launch_bounds__(gpu::kTileThreads, 5) dequantize_4(const Dequantization job) {
  decode_tile<T, SignedDecoder, 4, gpu::kLanesOf<T>>(job);
}

template <class T>
struct UnsignedDecoder {
  static __forceinline__ UnsignedDecoder of(const Dequantization& job, int64_t group) {
    return {static_cast<const T*>(job.scales)[group], static_cast<const T*>(job.minimums)[group]};
  }
  template <class Codes>
  __forceinline__ float operator()(const Codes& codes, int lane) const {
    return T(__fdividef(static_cast<float>(codes.as_unsigned(lane)), scale)) + minimum;
  }

  T scale, minimum;
};

template <class T>
__global__ void dequantize_unsigned(const Dequantization job) {
  using Decoder = UnsignedDecoder<T>;
  job.input.bits == 8 ? decode<T, Decoder, 8>(job) : decode<T, Decoder, 4>(job);
}

}  // namespace ds_jit::quantization
