// Finds the tensors of one step that share memory, which the kernels' threads would race for.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/launch/tensor.h"

namespace ds_jit::runtime {

// The CPU and the GPUs have one space of addresses, so a claim names no device.
class MemoryClaims {
 public:
  enum class Access : std::uint8_t { kRead, kWrite };
  using Owner = size_t;  // Any number by which the caller knows a claim.
  using Conflicts = std::vector<std::pair<Owner, Owner>>;
  using Order = std::vector<std::uint32_t>;  // The claims to write, by address.

  MemoryClaims(size_t expected_reads, size_t expected_writes);

  void add(Owner owner, Access access, std::uintptr_t begin, std::uintptr_t end) {
    if (begin < end) (access == Access::kRead ? reads_ : writes_).push_back({begin, end, owner});
  }
  void add(Owner owner, Access access, const Tensor& dense) {
    add(owner, access, dense.begin(), dense.end());
  }

  // Names, at least once, each claim to write that another overlaps, and each claim to read that
  // overlaps one to write. The first pair is two claims that overlap each other.
  //
  // `order` is empty, or is what an earlier call left in it. It is sorted again only if it no
  // longer fits, since weights and moments seldom move.
  [[nodiscard]] Conflicts conflicts(Order& order) const;

 private:
  struct Claim {
    std::uintptr_t begin;
    std::uintptr_t end;
    Owner owner;
  };

  void sort_writes(Order& order) const;

  std::vector<Claim> reads_;
  std::vector<Claim> writes_;
};

}  // namespace ds_jit::runtime
