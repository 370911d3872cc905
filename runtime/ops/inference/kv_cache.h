// Keeps the attention keys and values of every layer between calls.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "runtime/launch/host.h"

namespace ds_jit::runtime::inference {

// DeepSpeed's Python code never passes the keys and values back, so the op has to keep them. Not
// thread-safe.
class KvCache {
 public:
  struct Layer {
    Array memory;  // [2, batch, kv_heads, capacity, padded size]; the padding is zeros.
    std::int64_t tokens = 0;
    std::int64_t head_size = 0;
    bool has_grown = false;  // Whether it has left the memory that its prompt was given.
    bool is_causal = false;  // Whether any call on this sequence was, as no encoder's is.

    [[nodiscard]] std::array<Array, 2> keys_and_values() const;
  };

  // Returns how many tokens the layer will hold after adding `keys`, [batch, kv_heads, tokens,
  // size]. Several tokens start a new prompt. Throws ValueError if a single token does not match
  // the cached sequence.
  [[nodiscard]] std::int64_t tokens_after(int id, const Array& keys) const;

  [[nodiscard]] const Layer* continued_by(int id, const Array& keys) const;  // Null for a prompt.

  // Returns the layer with room for those tokens, and with them counted. Pass it to `store` to keep
  // it.
  Layer extended(Host& host, int id, const Array& keys);
  void store(int id, Layer layer) { layers_[id] = std::move(layer); }

  // Replaces each of the first `batch` entries with `count` consecutive copies. Returns each
  // layer's keys and values.
  std::vector<Array> repeat(Host& host, std::int64_t batch, std::int64_t count);

  [[nodiscard]] Array keys_of(int id) const;  // Absent if the layer holds nothing.

  void forget(int id) { layers_.erase(id); }
  void reset();

 private:
  // Memory whose address CUDA graphs replay with, long after the cache has moved on.
  struct Captured {
    int id;
    Array memory;
    // A graph that decodes the first token reads the prompt from here, so every later prompt of
    // that size must go here too.
    bool is_for_prompts;
    std::vector<std::weak_ptr<void>> graphs;
  };

  Array memory_for_prompt(Host& host, int id, const Array& keys);
  void keep_if_being_captured(Host& host, int id, const Layer& layer);
  void free_what_no_graph_needs();

  std::map<int, Layer> layers_;
  std::vector<Captured> captured_;
};

}  // namespace ds_jit::runtime::inference
