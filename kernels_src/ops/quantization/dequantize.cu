#include "kernels_src/common/sweep.h"
#include "kernels_src/ops/quantization/integers.h"

namespace ds_jit::quantization {

// A Decoder is made for a group, and gives the value of a lane of its codes.
template <class T, class Decoder, int Bits, int Lanes>
__forceinline__ void decode_packets(const Dequantization& args) {
  gpu::sweep<T, Lanes, kIntegerSweep.packets>(
      args.matrix, args.output, [&](const gpu::Place& place) {
        const auto codes = Codes<Bits, Lanes>::at(args.input.codes, place.index);
        const auto decoder = Decoder::of(args, place.row);
        return [=](int lane) { return decoder(codes, lane); };
      });
}

template <class T, class Decoder, int Bits>
__forceinline__ void decode(const Dequantization& args) {
  args.matrix.packed ? decode_packets<T, Decoder, Bits, gpu::kLanesOf<T>>(args)
                     : decode_packets<T, Decoder, Bits, kLooseLanes>(args);
}

struct SignedDecoder {
  static __forceinline__ SignedDecoder of(const Dequantization& args, int64_t group) {
    return {Grid::of(args.input, group)};
  }
  template <class Codes>
  __forceinline__ float operator()(const Codes& codes, int lane) const {
    return grid.value_of(codes.as_signed(lane));
  }

  Grid grid;
};

template <class T>
__global__ void dequantize(const Dequantization args) {
  args.input.bits == 8 ? decode<T, SignedDecoder, 8>(args) : decode<T, SignedDecoder, 4>(args);
}

// The usual cases compile in half the time on their own.
template <class T, int Bits>
__global__ void dequantize_packed(const Dequantization args) {
  decode_packets<T, SignedDecoder, Bits, gpu::kLanesOf<T>>(args);
}

template <class T>
struct UnsignedDecoder {
  static __forceinline__ UnsignedDecoder of(const Dequantization& args, int64_t group) {
    return {static_cast<const T*>(args.scales)[group], static_cast<const T*>(args.minimums)[group]};
  }
  template <class Codes>
  __forceinline__ float operator()(const Codes& codes, int lane) const {
    return T(__fdividef(static_cast<float>(codes.as_unsigned(lane)), scale)) + minimum;
  }

  T scale, minimum;
};

template <class T>
__global__ void dequantize_unsigned(const Dequantization args) {
  using Decoder = UnsignedDecoder<T>;
  args.input.bits == 8 ? decode<T, Decoder, 8>(args) : decode<T, Decoder, 4>(args);
}

}  // namespace ds_jit::quantization
