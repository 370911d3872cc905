#include "gpu/sweep.h"
#include "integers.h"

namespace ds_jit::quantization {

// A Decoder is made for a group, and gives the value of a lane of its codes.
template <class T, class Decoder, int Bits, int Lanes>
__forceinline__ void decode_packets(const Dequantization& job) {
  gpu::sweep<T, Lanes, kIntegerSweep.packets>(job.matrix, job.output, [&](const gpu::Place& place) {
    const auto codes = Codes<Bits, Lanes>::at(job.input.codes, place.index);
    const auto decoder = Decoder::of(job, place.row);
    return [=](int lane) { return decoder(codes, lane); };
  });
}

template <class T, class Decoder, int Bits>
__forceinline__ void decode(const Dequantization& job) {
  job.matrix.packed ? decode_packets<T, Decoder, Bits, gpu::kLanesOf<T>>(job)
                    : decode_packets<T, Decoder, Bits, kLooseLanes>(job);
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
__global__ void dequantize(const Dequantization job) {
  job.input.bits == 8 ? decode<T, SignedDecoder, 8>(job) : decode<T, SignedDecoder, 4>(job);
}

// The usual cases compile in half the time on their own.
template <class T>
__global__ void dequantize_8(const Dequantization job) {
  decode_packets<T, SignedDecoder, 8, gpu::kLanesOf<T>>(job);
}

template <class T>
__global__ void dequantize_4(const Dequantization job) {
  decode_packets<T, SignedDecoder, 4, gpu::kLanesOf<T>>(job);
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
