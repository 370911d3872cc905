#include "kernels_src/common/tiles.h"
#include "kernels_src/ops/inference/activations.h"

namespace ds_jit::inference {

using gpu::kPacketsInFlight;
using gpu::unrolled;

template <class T, int Lanes>
__forceinline__ void sum_tile(const Sum& sum) {
  using Packet = gpu::Packet<T, Lanes>;
  const gpu::Tile<Lanes> tile(sum.matrix);
  if (tile.is_empty()) return;
  const auto index_in = [&](int64_t row) { return (row * sum.matrix.columns) + tile.column(); };

  Packet values[kPacketsInFlight] = {};
  const auto load = [&](const Sum::Term& term) {
    tile.each_row([&](int i, int64_t row) { values[i] = Packet::at(term.data, index_in(row)); });
  };
  load(sum.terms[0]);

  float totals[kPacketsInFlight][Lanes] = {};
  unrolled<kMaxBiases>([&](int index) {
    if (sum.biases[index] == nullptr) return;
    const Packet bias = Packet::at(sum.biases[index], tile.column());
    unrolled<Lanes>([&](int lane) { totals[0][lane] += sum.bias_weight * bias[lane]; });
  });
  unrolled<kPacketsInFlight>(
      [&](int i) { unrolled<Lanes>([&](int lane) { totals[i][lane] = totals[0][lane]; }); });

  unrolled<kMaxTerms>([&](int index) {
    const Sum::Term& term = sum.terms[index];
    if (term.data == nullptr) return;
    if (index > 0) load(term);
    const Packet factors = term.factors == nullptr
                               ? gpu::packet_of<T, Lanes>([](int) { return 1.0F; })
                               : Packet::at(term.factors, tile.column());
    unrolled<Lanes>([&](int lane) {
      const float weight = term.weight * factors[lane];
      unrolled<kPacketsInFlight>([&](int i) { totals[i][lane] += weight * values[i][lane]; });
    });
  });

  with_activation(sum.activation, [&](const auto& activate) {
    tile.each_row([&](int i, int64_t row) {
      gpu::packet_of<T, Lanes>([&](int lane) {
        return activate(totals[i][lane]);
      }).store_at(sum.output, index_in(row));
    });
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kTileThreads, 4) sum(const Sum sum) {
  sum.matrix.packed ? sum_tile<T, gpu::kLanesOf<T>>(sum) : sum_tile<T, 1>(sum);
}

template <class T, int Lanes>
__forceinline__ void gate_tile(const Gating& gating) {
  using Packet = gpu::Packet<T, Lanes>;
  const gpu::Tile<Lanes> tile(gating.matrix);
  if (tile.is_empty()) return;
  const int64_t width = gating.matrix.columns;

  Packet halves[2][kPacketsInFlight];
  Packet biases[2] = {};
  unrolled<2>([&](int half) {
    const int64_t column = (half * width) + tile.column();
    tile.each_row([&](int i, int64_t row) {
      halves[half][i] = Packet::at(gating.input, (row * 2 * width) + column);
    });
    if (gating.bias != nullptr) biases[half] = Packet::at(gating.bias, column);
  });

  tile.each_row([&](int i, int64_t row) {
    const auto biased = [&](int half) {
      return gpu::packet_of<float, Lanes>(
          [&](int lane) { return halves[half][i][lane] + biases[half][lane]; });
    };
    gated<T, Lanes>(gating.activation, biased(0), biased(1))
        .store_at(gating.output, (row * width) + tile.column());
  });
}

template <class T>
__global__ void gate(const Gating gating) {
  gating.matrix.packed ? gate_tile<T, gpu::kLanesOf<T>>(gating) : gate_tile<T, 1>(gating);
}

}  // namespace ds_jit::inference
