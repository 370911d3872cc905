#include "runtime/ops/inference/kv_cache.h"

#include "base/error.h"
#include "kernels_src/ops/inference/arguments.h"
#include "runtime/op_support/copy.h"
#include "runtime/op_support/geometry.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::inference {
namespace {

constexpr int kBatchAxis = 1;
constexpr int kTokenAxis = 3;
constexpr std::int64_t kTokensPerPage = 64;

// A quarter to spare keeps the cost of growing in proportion to the tokens.
std::int64_t capacity_for(std::int64_t tokens, bool growing) {
  return require_between(round_up(tokens + (growing ? tokens / 4 : 1), kTokensPerPage),
                         "the length of the KV cache", 0);
}

void check_continuation(const KvCache::Layer& layer, const Array& keys) {
  const Array& memory = layer.memory;
  if (keys.shape[0] > memory.shape[kBatchAxis] || keys.shape[1] != memory.shape[2] ||
      keys.columns() != layer.head_size || keys.dtype != memory.dtype ||
      keys.device != memory.device) {
    fail<ValueError>(
        "a single token with keys of {} {} does not continue the cached keys of {} {}; call "
        "reset_cache() before a one-token prompt",
        traits_of(keys.dtype).name, keys.shape.text(), traits_of(memory.dtype).name,
        layer.keys_and_values()[0].shape.text());
  }
}

}  // namespace

std::array<Array, 2> KvCache::Layer::keys_and_values() const {
  const Array used = memory.narrowed(kTokenAxis, 0, tokens).narrowed(-1, 0, head_size);
  return {used.at(0), used.at(1)};
}

const KvCache::Layer* KvCache::continued_by(int id, const Array& keys) const {
  const auto found = layers_.find(id);
  if (keys.shape[2] != 1 || found == layers_.end()) return nullptr;
  check_continuation(found->second, keys);
  return &found->second;
}

std::int64_t KvCache::tokens_after(int id, const Array& keys) const {
  const Layer* before = continued_by(id, keys);
  return keys.shape[2] + (before == nullptr ? 0 : before->tokens);
}

Array KvCache::keys_of(int id) const {
  const auto found = layers_.find(id);
  return found == layers_.end() ? Array() : found->second.keys_and_values()[0];
}

Array KvCache::memory_for_prompt(Host& host, int id, const Array& keys) {
  const Extents shape{2, keys.shape[0], keys.shape[1], capacity_for(keys.shape[2], false),
                      round_up(keys.columns(), ds_jit::inference::kDecodeLanes)};
  layers_.erase(id);  // Its memory may serve again.
  for (auto [kept, end] = prompts_in_graphs_.equal_range(id); kept != end; ++kept) {
    const Array& memory = kept->second;
    if (memory.shape == shape && memory.dtype == keys.dtype && memory.device == keys.device) {
      return memory;
    }
  }
  return host.empty(shape, keys);
}

// A graph replays with these addresses, long after the cache has moved on.
void KvCache::keep_for_graphs(int id, const Layer& layer) {
  const bool is_new = in_graphs_.insert(layer.memory.owner).second;
  if (is_new && !layer.has_grown) prompts_in_graphs_.emplace(id, layer.memory);
}

KvCache::Layer KvCache::extended(Host& host, int id, const Array& keys) {
  const Layer* before = continued_by(id, keys);
  if (before == nullptr) return {memory_for_prompt(host, id, keys), keys.shape[2], keys.columns()};

  Layer layer = *before;
  if (cuda::is_being_captured(host.current_stream(keys.device.index))) keep_for_graphs(id, layer);
  layer.memory = layer.memory.narrowed(kBatchAxis, 0, keys.shape[0]);
  if (layer.tokens == layer.memory.shape[kTokenAxis]) {
    const Array full = layer.memory;
    layer.has_grown = true;
    layer.memory = host.empty(full.shape.with(kTokenAxis, capacity_for(layer.tokens, true)), keys);
    copy(host, full, layer.memory.narrowed(kTokenAxis, 0, layer.tokens));
  }
  ++layer.tokens;
  return layer;
}

std::vector<Array> KvCache::repeat(Host& host, std::int64_t batch, std::int64_t count) {
  require_between(count, "repeats", 1);
  if (layers_.empty()) fail<ValueError>("the KV cache is empty; run a prompt before repeating it");
  std::map<int, Layer> repeated = layers_;
  std::vector<Array> all;
  for (auto& [id, layer] : repeated) {
    require_between(batch, "source_batch_size", 1, layer.memory.shape[kBatchAxis]);
    const Array sources = layer.memory.narrowed(kBatchAxis, 0, batch);
    layer.memory = host.empty(sources.shape.with(kBatchAxis, batch * count), sources);
    for (const int part : {0, 1}) {
      copy(host, sources.at(part).repeated(0, count), layer.memory.at(part).split(0, batch, count));
      all.push_back(layer.keys_and_values()[part]);
    }
  }
  layers_ = std::move(repeated);
  return all;
}

void KvCache::release() {
  reset();
  in_graphs_.clear();
  prompts_in_graphs_.clear();
}

}  // namespace ds_jit::runtime::inference
