// Routes tokens through a mixture of experts: chooses their experts, sorts them by expert, and
// afterwards combines the results.

#include "kernels_src/common/rows.h"
#include "kernels_src/ops/ragged/running_sum.h"
#include "kernels_src/ops/ragged/tables.h"

namespace ds_jit::ragged {

using gpu::kWarp;
using gpu::this_lane;

// Orders the experts by their logits, and those with equal logits by the lower number first.
__forceinline__ uint64_t rank_of(float logit, int expert) {
  const unsigned bits = logit == 0 ? 0 : __float_as_uint(logit);
  const unsigned ordered = bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
  return (uint64_t{ordered} << 32) | ~static_cast<unsigned>(expert);
}

template <class T>
__forceinline__ uint64_t best_rank_below(uint64_t limit, const T* logits, int experts) {
  uint64_t best = 0;
  for (int expert = this_lane(); expert < experts; expert += kWarp) {
    const uint64_t rank = rank_of(logits[expert], expert);
    if (rank > best && rank < limit) best = rank;
  }
  const auto upper = static_cast<unsigned>(best >> 32);
  const unsigned best_upper = __reduce_max_sync(~0U, upper);
  const unsigned lower = upper == best_upper ? static_cast<unsigned>(best) : 0;
  return (uint64_t{best_upper} << 32) | __reduce_max_sync(~0U, lower);
}

// Each token has a warp, and each of its choices ends up with one lane.
template <class T>
__global__ void choose_experts(const Gating gating) {
  const Choices& choices = gating.choices;
  const int64_t token = gpu::this_row();
  if (token >= gating.tokens) return;
  const int64_t choice = (token * choices.top_k) + this_lane();
  const bool has_choice = this_lane() < choices.top_k;
  if (token >= gating.size->tokens) {
    if (has_choice) choices.experts[choice] = choices.offsets[choice] = kUnassigned;
    return;
  }

  const T* logits = static_cast<const T*>(gating.logits) + (token * choices.expert_count);
  int expert = 0;
  uint64_t rank = ~uint64_t{0};
  for (int i = 0; i < choices.top_k; ++i) {
    rank = best_rank_below(rank, logits, choices.expert_count);
    if (i == this_lane()) expert = static_cast<int>(~static_cast<unsigned>(rank));
  }
  expert = max(expert, 0);  // Only a NaN whose bits are all set has no rank.

  const float largest = logits[__shfl_sync(~0U, expert, 0)];
  float total = 0;
  for (int i = this_lane(); i < choices.expert_count; i += kWarp) {
    total += expf(float{logits[i]} - largest);
  }
  total = gpu::across_lanes(total, 1, kWarp, gpu::Sum());
  if (!has_choice) return;
  gating.scores[choice] = expf(float{logits[expert]} - largest) / total;
  choices.experts[choice] = expert;
  choices.offsets[choice] = atomicAdd(&choices.expert_counts[expert], 1);
}

__forceinline__ void write_expert_ends(const Choices& choices, long long* ends) {
  int before = 0;
  for (int first = 0; first < choices.expert_count; first += kWarp) {
    const int expert = first + this_lane();
    const bool exists = expert < choices.expert_count;
    const int end = before + running_sum(exists ? choices.expert_counts[expert] : 0);
    if (exists) ends[expert] = end;
    before = of_last_lane(end);
  }
}

// The whole warp must call this.
__forceinline__ int slot_of(const Choices& choices, int64_t choice, int64_t slots) {
  const int expert = choices.experts[choice];
  if (expert == kUnassigned) return kUnassigned;
  checked_index(expert, choices.expert_count);
  int before = 0;
  for (int i = this_lane(); i < expert; i += kWarp) before += choices.expert_counts[i];
  return checked_index(__reduce_add_sync(~0U, before) + choices.offsets[choice], slots);
}

// Each token has one warp or more.
__global__ void __launch_bounds__(gpu::kMaxRowThreads)
    scatter_to_experts(const ExpertScatter scatter) {
  const Choices& choices = scatter.choices;
  const int64_t token = gpu::this_row();
  if (token == 0 && threadIdx.x < kWarp) write_expert_ends(choices, scatter.expert_ends);
  if (token >= scatter.matrix.rows) return;

  const int words = scatter.matrix.columns;
  const auto row = gpu::hold_row<unsigned, 4>(scatter.tokens, token * words, words);
  for (int i = 0; i < choices.top_k; ++i) {
    const int64_t choice = (token * choices.top_k) + i;
    const int slot = slot_of(choices, choice, scatter.matrix.rows * choices.top_k);
    if (threadIdx.x == 0) scatter.slots[choice] = slot;
    if (slot == kUnassigned) continue;
    row.each([&](const auto& packet, int word) {
      packet.store_at(scatter.by_expert, (int64_t{slot} * words) + word);
    });
  }
}

// Also zeroes the experts' counts, for the next batch.
template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads)
    gather_from_experts(const ExpertGather gather) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;
  const auto thread = static_cast<int>(threadIdx.x), threads = static_cast<int>(blockDim.x);
  const int64_t token = gpu::this_row();
  if (token == 0) {
    for (int i = thread; i < gather.expert_count; i += threads) gather.expert_counts[i] = 0;
  }
  if (token >= gather.matrix.rows) return;

  const int* slots = gather.slots + (token * gather.top_k);
  const float* scores = gather.scores + (token * gather.top_k);
  bool is_padding = true;
  float total = 0;
  for (int i = 0; i < gather.top_k; ++i) {
    if (slots[i] == kUnassigned) continue;
    checked_index(slots[i], gather.matrix.rows * gather.top_k);
    is_padding = false;
    total += scores[i];
  }
  if (is_padding) return;
  const float factor = gather.normalizes && total > 0 ? 1 / total : 1;

  const int64_t columns = gather.matrix.columns;
  for (int column = thread * kLanes; column < columns; column += threads * kLanes) {
    float sums[kLanes] = {};
#pragma unroll 2
    for (int i = 0; i < gather.top_k; ++i) {
      // Skipping the rest of the loop would keep two loads from being in flight at once.
      const bool exists = slots[i] != kUnassigned;
      Packet packet = {};
      if (exists) packet = Packet::at(gather.by_expert, (slots[i] * columns) + column);
      const float score = exists ? scores[i] : 0;
      gpu::unrolled<kLanes>([&](int lane) { sums[lane] += score * packet[lane]; });
    }
    Packet::of([&](int lane) {
      return sums[lane] * factor;
    }).store_at(gather.tokens, (token * columns) + column);
  }
}

}  // namespace ds_jit::ragged
