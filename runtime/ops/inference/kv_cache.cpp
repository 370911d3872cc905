#include "runtime/ops/inference/kv_cache.h"

#include "base/error.h"
#include "kernels_src/ops/inference/arguments.h"
#include "runtime/cuda/graph_lifetime.h"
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
  free_what_no_graph_needs();
  const auto kept = std::ranges::find_if(captured_, [&](const Captured& each) {
    return each.id == id && each.is_for_prompts && each.memory.shape == shape &&
           each.memory.dtype == keys.dtype && each.memory.device == keys.device;
  });
  if (kept == captured_.end()) return host.empty(shape, keys);
  Array memory = kept->memory;
  keep_if_being_captured(host, id, {memory});
  return memory;
}

void KvCache::keep_if_being_captured(Host& host, int id, const Layer& layer) {
  const int gpu = layer.memory.device.index;
  void* stream = host.current_stream(gpu);
  if (!cuda::is_being_captured(stream)) return;
  const auto found = std::ranges::find_if(
      captured_, [&](const Captured& each) { return each.memory.owner == layer.memory.owner; });
  Captured& kept = found != captured_.end()
                       ? *found
                       : captured_.emplace_back(id, layer.memory, !layer.has_grown);
  kept.graphs.push_back(cuda::lifetime_of_captured_graph(gpu, stream));
}

void KvCache::free_what_no_graph_needs() {
  for (Captured& each : captured_) {
    while (!each.graphs.empty() && each.graphs.back().expired()) each.graphs.pop_back();
  }
  std::erase_if(captured_, [](const Captured& each) { return each.graphs.empty(); });
}

KvCache::Layer KvCache::extended(Host& host, int id, const Array& keys) {
  const Layer* before = continued_by(id, keys);
  if (before == nullptr) return {memory_for_prompt(host, id, keys), keys.shape[2], keys.columns()};

  Layer layer = *before;
  keep_if_being_captured(host, id, layer);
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

void KvCache::reset() {
  layers_.clear();
  free_what_no_graph_needs();
}

}  // namespace ds_jit::runtime::inference
