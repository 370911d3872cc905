// Implements the body of the GPU optimizer kernels, in which each block updates one tile of a
// tensor.
#pragma once

#include "kernels_src/common/overlap.h"
#include "kernels_src/common/packet.h"
#include "kernels_src/ops/optimizers/rounding.h"
#include "kernels_src/ops/optimizers/rules.h"
#include "kernels_src/ops/optimizers/tensor_table.h"

namespace ds_jit::optimizers {

using gpu::Elements;

template <class Rule>
using TableFor = TensorTable<kFirstMoment + Rule::kMoments>;

// One packet from each column (the gradient, the weight and the moments), all at the same offset.
template <class T, int Lanes, int Columns>
struct Packets {
  __forceinline__ void load(T* const* columns, int start) {
#pragma unroll
    for (int column = 0; column < Columns; ++column) packets[column].load(columns[column] + start);
  }

  template <class Rule, class Rounding>
  __forceinline__ void update_and_store(const Rule& rule, Rounding rounding, T* const* columns,
                                        int start) {
    if (rule.loss_scale != nullptr) {
      packets[kGradient].scale(rule.unscaling);
      packets[kGradient].store(columns[kGradient] + start);
    }
    rounding.skip(start);
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      float values[Columns];
#pragma unroll
      for (int column = 0; column < Columns; ++column) values[column] = packets[column].lanes[lane];
      rule(values[kGradient], values[kWeight], values + kFirstMoment);
#pragma unroll
      for (int column = kWeight; column < Columns; ++column) {
        rounding.store(packets[column].lanes[lane], values[column], column);
      }
      rounding.skip(1);
    }
#pragma unroll
    for (int column = kWeight; column < Columns; ++column)
      packets[column].store(columns[column] + start);
  }

  Elements<T, Lanes> packets[Columns];
};

template <class Rule, class Rounding, class T>
__forceinline__ void update_tile(const TableFor<Rule>& table, const Step& step) {
  constexpr int kLanes = kPacketBytes / sizeof(T);
  constexpr int kThreads = threads_per_tile(sizeof(T));
  constexpr int kColumns = kFirstMoment + Rule::kMoments;
  // A step's tables share no memory that is written, so the next one fills the GPU as this one
  // drains. One block waits, so that the last launch ends only after all the others.
  if (table.has_next) gpu::let_next_kernel_start();
  if (blockIdx.x == gridDim.x - 1) gpu::wait_for_previous_kernel();
  if (is_skipped(step)) return;
  const auto tile = table.tile(static_cast<int>(blockIdx.x));

  T* columns[kColumns];
  bool aligned = true;
#pragma unroll
  for (int column = 0; column < kColumns; ++column) {
    columns[column] = table.template elements<T>(tile, column);
    aligned &= Elements<T, kLanes>::fits(columns[column]);
  }
  const int in_packets = aligned ? tile.length / kLanes * kLanes : 0;
  const int thread = static_cast<int>(threadIdx.x);
  const auto start_of = [&](int packet) { return (thread + (packet * kThreads)) * kLanes; };

  Packets<T, kLanes, kColumns> wide[kPacketsPerThread];
#pragma unroll
  for (int i = 0; i < kPacketsPerThread; ++i) {
    if (start_of(i) < in_packets) wide[i].load(columns, start_of(i));
  }
  // The rule is constructed only now, so that its own loads do not delay those above.
  const Rule rule(step, table.counters[tile.row]);
  const Rounding rounding(table, tile);
  // Not unrolled: a second copy of the rule would add a quarter to the time it takes to compile.
  static_assert(kPacketsPerThread == 2);
#pragma unroll 1
  for (int i = 0; i < kPacketsPerThread && start_of(i) < in_packets; ++i) {
    wide[0].update_and_store(rule, rounding, columns, start_of(i));
    wide[0] = wide[1];
  }

#pragma unroll 1
  for (int i = in_packets + thread; i < tile.length; i += kThreads) {
    Packets<T, 1, kColumns> single;
    single.load(columns, i);
    single.update_and_store(rule, rounding, columns, i);
  }
}

}  // namespace ds_jit::optimizers
