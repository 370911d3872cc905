// Multiplies a few rows of inputs by a tile of weights, one step at a time.
//
// A step is 64 bytes of each row of inputs, and the weights that join those to the tile's 16
// outputs. Weights stay as the model stores them, which is [outputs, inputs] for Linear and
// [inputs, outputs] for GPT-2's Conv1D.
#pragma once

#include "kernels_src/ops/generation/arguments.h"
#include "kernels_src/ops/generation/streaming.h"
#include "kernels_src/ops/generation/tensor_cores.h"

namespace ds_jit::generation {

template <class T>
constexpr int kStepInputs = kStepBytes / sizeof(T);

// One lane's share of a step's weights.
struct Fragment {
  template <class T>
  [[nodiscard]] __forceinline__ float element(int index) const {
    if constexpr (sizeof(T) == 4) {
      return __uint_as_float(words[index]);
    } else {
      gpu::Pairs<T> pair{};
      pair.words.lanes[0] = words[index / 2];
      return pair[index % 2];
    }
  }

  unsigned words[8];
};

// Both kinds of weights are read for `Tiles` consecutive tiles of one matrix, with a fragment for
// each. In weights of [outputs, inputs], a lane reads one packet for every 8 outputs.
template <class T, int Tiles>
class OutputMajorTiles {
 public:
  static constexpr int kOutputsOfLane = 2;
  static constexpr int kInputsOfLane = gpu::kLanesOf<T>;
  static constexpr int kNearestSharer = 1, kSharerLimit = 4;  // The lanes with the same outputs.
  static constexpr int kTotalsPitch = (Tiles * kTileOutputs) + 4;  // Lanes get different banks.

  __forceinline__ OutputMajorTiles(const T* first_half, const T* second_half, int pitch)
      : pitch_(pitch) {
    const int64_t offset = (int64_t{pitch} * this_group()) + first_input();
    halves_[0] = first_half + offset;
    halves_[1] = second_half + offset;
  }

  __forceinline__ void load(Fragment* fragments, int step) const {
    unrolled<2 * Tiles>([&](int i) {
      load_once<4>(&fragments[i / 2].words[i % 2 == 0 ? 0 : 4],
                   halves_[i / Tiles] + (i % Tiles * 8 * pitch_) + (step * kStepInputs<T>));
    });
  }

  static __forceinline__ int first_input() { return place_in_group() * kInputsOfLane; }
  static __forceinline__ int output(int index) { return this_group() + (8 * index); }
  static __forceinline__ int element(int output, int input) {
    return (output * kInputsOfLane) + input;
  }

  // For the tensor cores, a fragment is arranged once, and then gives their operands.
  static __forceinline__ void arrange(Fragment& /*fragment*/) {}
  static __forceinline__ unsigned operand(const Fragment& fragment, int half, int pair) {
    return fragment.words[(4 * half) + pair];
  }
  static __forceinline__ int output_of_operand(int tile, int half) {
    return (tile * kTileOutputs) + output(half);
  }

 private:
  const T* halves_[2];
  int pitch_;
};

// In weights of [inputs, outputs], a lane reads four outputs for each fragment, for each of a few
// inputs. They are all adjacent, so one load fills every fragment.
template <class T, int Tiles>
class InputMajorTiles {
 public:
  static constexpr int kOutputsOfLane = 4;
  static constexpr int kInputsOfLane = kStepInputs<T> / 8;
  static constexpr int kNearestSharer = 4, kSharerLimit = kWarp;
  static constexpr int kTotalsPitch = (Tiles * kTileOutputs) + 1;

  // For the tensor cores, the inputs are dealt out so that transposing leaves each lane with those
  // of one packet.
  __forceinline__ InputMajorTiles(const T* tile, int pitch)
      : first_(tile + output(0) +
               (int64_t{pitch} * (kHasTensorCores<T> ? (this_group() / 2 * 8) + (this_group() % 2)
                                                     : first_input()))),
        pitch_(pitch) {}

  __forceinline__ void load(Fragment* fragments, int step) const {
    constexpr int kWords = 8 / kInputsOfLane;
    unrolled<kInputsOfLane>([&](int i) {
      const int input = (step * kStepInputs<T>)+(kHasTensorCores<T> ? 2 * i : i);
      unsigned words[Tiles * kWords];
      load_once<Tiles * kWords>(words, first_ + (int64_t{pitch_} * input));
      unrolled<Tiles * kWords>(
          [&](int j) { fragments[j / kWords].words[(i * kWords) + (j % kWords)] = words[j]; });
    });
  }

  static __forceinline__ int first_input() { return this_group() * kInputsOfLane; }
  static __forceinline__ int output(int index) { return (4 * Tiles * place_in_group()) + index; }
  static __forceinline__ int element(int output, int input) {
    return (input * kOutputsOfLane) + output;
  }

  static __forceinline__ void arrange(Fragment& fragment) {
    if constexpr (kHasTensorCores<T>) {
      for (unsigned& word : fragment.words) word = transposed(word);
    }
  }
  static __forceinline__ unsigned operand(const Fragment& fragment, int half, int pair) {
    return fragment.words[(2 * pair) + half];
  }
  static __forceinline__ int output_of_operand(int tile, int half) {
    return (this_group() / 2 * 4 * Tiles) + (4 * tile) + (2 * half) + (this_group() % 2);
  }

 private:
  const T* first_;
  int pitch_;
};

// Both kinds of sums take a step's inputs with `pitch` elements between rows, and finally write
// the warp's totals as [Rows][Tile::kTotalsPitch].
template <class T, class Tile, int Rows>
class PlainSums {
 public:
  __forceinline__ void add(const Fragment& fragment, const T* inputs, int pitch) {
    unrolled<Rows>([&](int row) {
      const auto packet =
          gpu::Packet<T, Tile::kInputsOfLane>::at(inputs, (row * pitch) + Tile::first_input());
      unrolled<Tile::kInputsOfLane>([&](int input) {
        unrolled<Tile::kOutputsOfLane>([&](int output) {
          sums_[row][output] += packet[input] * fragment.element<T>(Tile::element(output, input));
        });
      });
    });
  }

  __forceinline__ void write(float* totals) const {
    const bool is_first_sharer = this_lane() % Tile::kSharerLimit < Tile::kNearestSharer;
    unrolled<Rows>([&](int row) {
      unrolled<Tile::kOutputsOfLane>([&](int output) {
        const float total = gpu::across_lanes(sums_[row][output], Tile::kNearestSharer,
                                              Tile::kSharerLimit, gpu::Sum());
        if (is_first_sharer) totals[(row * Tile::kTotalsPitch) + Tile::output(output)] = total;
      });
    });
  }

 private:
  float sums_[Rows][Tile::kOutputsOfLane] = {};
};

// The weights are the tensor cores' first operand, so one product covers 8 rows of inputs.
template <class T, class Tile, int Rows>
class TensorCoreSums {
  static constexpr int kOctets = (Rows + 7) / 8;

 public:
  // One lane's share of a step's inputs.
  struct Inputs {
    gpu::Pairs<T> packets[kOctets];
  };

  template <class RowAt>
  static __forceinline__ Inputs read(const RowAt& row_at) {
    Inputs inputs;
    unrolled<kOctets>([&](int octet) {
      const T* row = row_at(((8 * octet) + this_group()) % Rows);
      inputs.packets[octet] = gpu::Pairs<T>::at(row, 8 * place_in_group());
    });
    return inputs;
  }

  __forceinline__ void add(const Fragment& fragment, const T* inputs, int pitch) {
    add(fragment, read([&](int row) { return inputs + (row * pitch); }));
  }

  __forceinline__ void add(const Fragment& fragment, const Inputs& inputs) {
    unrolled<4>([&](int pair) {
      const unsigned first = Tile::operand(fragment, 0, pair);
      const unsigned second = Tile::operand(fragment, 1, pair);
      unrolled<kOctets>([&](int octet) {
        multiply_add<T>(sums_[octet][pair % kChains], first, second,
                        inputs.packets[octet].words[pair]);
      });
    });
  }

  __forceinline__ void write(float* totals, int tile = 0) const {
    unrolled<kOctets>([&](int octet) {
      unrolled<4>([&](int i) {
        const int row = (8 * octet) + (2 * place_in_group()) + (i % 2);
        float total = 0;
        unrolled<kChains>([&](int chain) { total += sums_[octet][chain][i]; });
        if (row < Rows)
          totals[(row * Tile::kTotalsPitch) + Tile::output_of_operand(tile, i / 2)] = total;
      });
    });
  }

 private:
  static constexpr int kChains = 2 / kOctets;  // So that a product need not wait for the last.

  float sums_[kOctets][kChains][4] = {};
};

template <class T, class Tile, int Rows>
__forceinline__ auto empty_sums() {
  if constexpr (kHasTensorCores<T>) {
    return TensorCoreSums<T, Tile, Rows>();
  } else {
    return PlainSums<T, Tile, Rows>();
  }
}

}  // namespace ds_jit::generation
