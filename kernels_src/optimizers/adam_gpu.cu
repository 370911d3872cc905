#include "adam_rule.h"
#include "tensor_table.h"

namespace ds_jit::optimizers {

template <class T>
struct alignas(kPacketBytes) Packet {
  static constexpr int kLanes = kPacketBytes / sizeof(T);
  T lanes[kLanes];
};

// Through uint4, since a struct of 16-bit members may be moved piece by piece.
template <class T>
__forceinline__ Packet<T> load_packet(const T* source) {
  const uint4 bytes = *reinterpret_cast<const uint4*>(source);
  Packet<T> packet;
  memcpy(&packet, &bytes, kPacketBytes);
  return packet;
}

template <class T>
__forceinline__ void store_packet(T* destination, const Packet<T>& packet) {
  uint4 bytes;
  memcpy(&bytes, &packet, kPacketBytes);
  *reinterpret_cast<uint4*>(destination) = bytes;
}

template <class... T>
__forceinline__ bool packet_aligned(const T*... addresses) {
  return (reinterpret_cast<uint64_t>(addresses) | ...) % kPacketBytes == 0;
}

// One block is one tile, and one thread is one packet of it.
template <class T>
__global__ void adam(const TensorTable<4> table, const AdamStep step) {
  constexpr int kLanes = Packet<T>::kLanes;
  const auto tile = table.tile(static_cast<int>(blockIdx.x));
  const T* gradients = table.elements<T>(tile, kGradient);
  T* weights = table.elements<T>(tile, kWeight);
  T* first_moments = table.elements<T>(tile, kFirstMoment);
  T* second_moments = table.elements<T>(tile, kSecondMoment);

  const bool aligned = packet_aligned(gradients, weights, first_moments, second_moments);
  const int in_packets = aligned ? tile.length / kLanes * kLanes : 0;
  const int thread = static_cast<int>(threadIdx.x);

  if (const int start = thread * kLanes; start < in_packets) {
    const Packet<T> gradient = load_packet(gradients + start);
    Packet<T> weight = load_packet(weights + start);
    Packet<T> first = load_packet(first_moments + start);
    Packet<T> second = load_packet(second_moments + start);
#pragma unroll
    for (int i = 0; i < kLanes; ++i) {
      adam_update(step, gradient.lanes[i], weight.lanes[i], first.lanes[i], second.lanes[i]);
    }
    store_packet(weights + start, weight);
    store_packet(first_moments + start, first);
    store_packet(second_moments + start, second);
  }

#pragma unroll 1
  for (int i = in_packets + thread; i < tile.length; i += kTileElements / kLanes) {
    adam_update(step, gradients[i], weights[i], first_moments[i], second_moments[i]);
  }
}

}  // namespace ds_jit::optimizers
