// The body of a GPU optimizer: one block is one tile, and one thread is one packet of it.
#pragma once

#include "gpu_packets.h"
#include "rules.h"
#include "tensor_table.h"

namespace ds_jit::optimizers {

template <class Rule>
using TableFor = TensorTable<kFirstMoment + Rule::kMoments>;

template <class Rule, int Lanes, class T, int Columns>
__forceinline__ void update_packet(T* const (&columns)[Columns], int start, const Step& step,
                                   const float* counter) {
  Packet<T, Lanes> packets[Columns];
#pragma unroll
  for (int column = 0; column < Columns; ++column) packets[column].load(columns[column] + start);

  // Only now, so that its own loads do not delay those above.
  const Rule rule(step, counter);
  if (step.loss_scale != nullptr) {
    packets[kGradient].scale(1 / *step.loss_scale);
    packets[kGradient].store(columns[kGradient] + start);
  }
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) {
    float values[Columns];
#pragma unroll
    for (int column = 0; column < Columns; ++column) values[column] = packets[column].lanes[lane];
    rule(values[kGradient], values[kWeight], values + kFirstMoment);
#pragma unroll
    for (int column = kWeight; column < Columns; ++column)
      packets[column].lanes[lane] = values[column];
  }
#pragma unroll
  for (int column = kWeight; column < Columns; ++column)
    packets[column].store(columns[column] + start);
}

template <class Rule, class T>
__forceinline__ void update_tile(const TableFor<Rule>& table, const Step& step) {
  constexpr int kLanes = kPacketBytes / sizeof(T);
  constexpr int kColumns = kFirstMoment + Rule::kMoments;
  if (is_skipped(step)) return;
  const auto tile = table.tile(static_cast<int>(blockIdx.x));
  const float* counter = table.counters[tile.row];

  T* columns[kColumns];
  bool aligned = true;
#pragma unroll
  for (int column = 0; column < kColumns; ++column) {
    columns[column] = table.template elements<T>(tile, column);
    aligned &= Packet<T, kLanes>::fits(columns[column]);
  }
  const int in_packets = aligned ? tile.length / kLanes * kLanes : 0;
  const int thread = static_cast<int>(threadIdx.x);
  if (thread * kLanes < in_packets) {
    update_packet<Rule, kLanes>(columns, thread * kLanes, step, counter);
  }
#pragma unroll 1
  for (int i = in_packets + thread; i < tile.length; i += kTileElements / kLanes) {
    update_packet<Rule, 1>(columns, i, step, counter);
  }
}

}  // namespace ds_jit::optimizers
