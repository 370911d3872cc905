#include "runtime/ops/optimizers/memory_claims.h"

#include <algorithm>
#include <numeric>

namespace ds_jit::runtime {

MemoryClaims::MemoryClaims(size_t expected_reads, size_t expected_writes) {
  reads_.reserve(expected_reads);
  writes_.reserve(expected_writes);
}

void MemoryClaims::sort_writes(Order& order) const {
  if (order.size() != writes_.size()) {
    order.resize(writes_.size());
    std::iota(order.begin(), order.end(), 0);
  }
  const auto address = [&](std::uint32_t index) { return writes_[index].begin; };
  if (!std::ranges::is_sorted(order, {}, address)) std::ranges::sort(order, {}, address);
}

MemoryClaims::Conflicts MemoryClaims::conflicts(Order& order) const {
  sort_writes(order);
  Conflicts found;
  std::vector<Claim> written;  // Claims that overlap are merged, so that the ends are in order too.
  written.reserve(order.size());
  for (const std::uint32_t index : order) {
    const Claim& claim = writes_[index];
    if (written.empty() || written.back().end <= claim.begin) {
      written.push_back(claim);
    } else {
      found.emplace_back(written.back().owner, claim.owner);
      written.back().end = std::max(written.back().end, claim.end);
    }
  }
  for (const Claim& read : reads_) {
    auto next = std::ranges::upper_bound(written, read.begin, {}, &Claim::end);
    for (; next != written.end() && next->begin < read.end; ++next) {
      found.emplace_back(read.owner, next->owner);
    }
  }
  return found;
}

}  // namespace ds_jit::runtime
