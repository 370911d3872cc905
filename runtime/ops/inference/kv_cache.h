#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "runtime/launch/host.h"

namespace ds_jit::runtime::inference {

// The keys and values of every layer. DeepSpeed's Python never passes them back, so the op keeps
// them. Not thread-safe.
class KvCache {
 public:
  struct Layer {
    Array memory;  // [2, batch, kv_heads, capacity, padded size]; the padding is zeros.
    std::int64_t tokens = 0;
    std::int64_t head_size = 0;

    [[nodiscard]] std::array<Array, 2> keys_and_values() const;
  };

  // How many tokens the layer will have with these, [batch, kv_heads, tokens, size]. More than one
  // is a new prompt. Throws ValueError if one does not continue what is there.
  [[nodiscard]] std::int64_t tokens_after(int id, const Array& keys) const;

  // The layer as it will be then, with room for them.
  Layer extended(Host& host, int id, const Array& keys);
  void store(int id, Layer layer) { layers_[id] = std::move(layer); }

  // Gives each of the first `batch` entries `count` copies in a row. Returns each layer's keys and
  // values.
  std::vector<Array> repeat(Host& host, std::int64_t batch, std::int64_t count);

  void reset() { layers_.clear(); }
  void release();  // Also what CUDA graphs may refer to.

 private:
  [[nodiscard]] const Layer* continued_by(int id, const Array& keys) const;  // Null for a prompt.

  std::map<int, Layer> layers_;
  std::set<std::shared_ptr<void>> in_graphs_;
};

}  // namespace ds_jit::runtime::inference
