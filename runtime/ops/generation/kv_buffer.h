// Holds a batch's keys and values in one array with spare slots, so that a token is appended in
// place. The caller keeps views of it, and passes those back.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/ops/generation/stack.h"

namespace ds_jit::runtime::generation {

// What earlier calls have left with the caller.
struct Past {
  // Each layer's keys and then its values, as [batch, heads, tokens, size], or nothing. A layer
  // with a sliding window may have dropped the tokens that it cannot see.
  std::vector<Array> tensors;

  // A buffer whose slots from `used` on are free. It may be absent, and is reused only if the
  // tensors are still its views.
  Array memory;
  std::int64_t used = 0;
};

class KvBuffer {
 public:
  static constexpr std::int64_t kSpareSlots = 128;

  // Makes room for `tokens` more. Throws TypeError or ValueError if the past does not fit the
  // stack.
  static KvBuffer continuing(Host& host, const Stack& stack, const Past& past, std::int64_t batch,
                             std::int64_t tokens);

  // For a call that keeps nothing: all layers take turns in the same memory.
  static KvBuffer scratch(Host& host, const Stack& stack, std::int64_t batch, std::int64_t tokens);

  [[nodiscard]] int place_of(int layer) const { return layer % static_cast<int>(starts_.size()); }
  [[nodiscard]] KvMemory arguments() const;

  // A layer's keys (part 0) or values (part 1), with `tokens` new ones.
  [[nodiscard]] Array part_of(int layer, int part, std::int64_t tokens) const;

  [[nodiscard]] const Array& memory() const { return memory_; }
  [[nodiscard]] std::int64_t used() const { return used_; }

  // Each layer's first slot. The layers' last tokens all have the same slot.
  [[nodiscard]] const std::vector<std::int64_t>& starts() const { return starts_; }

 private:
  KvBuffer(Array memory, std::int64_t used, const std::vector<std::int64_t>& lengths);

  Array memory_;  // [2 * layers, batch, heads, capacity, size]
  std::int64_t used_;
  std::vector<std::int64_t> starts_;
};

}  // namespace ds_jit::runtime::generation
