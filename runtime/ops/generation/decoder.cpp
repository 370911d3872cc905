#include "runtime/ops/generation/decoder.h"

#include <utility>

#include "base/error.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/generation/prompt.h"

namespace ds_jit::runtime::generation {
namespace {

// Leaves the request's arrays contiguous.
void check_request(Host& host, const Stack& stack, Request& request) {
  const Operands operands(host, stack.like(), "the model");
  Array& embeddings = request.embeddings;
  embeddings = operands.contiguous(embeddings, "inputs_embeds");
  if (embeddings.rank() != 3 || embeddings.columns() != stack.width()) {
    fail<ValueError>("inputs_embeds has the shape {}; give it as [batch, tokens, {}]",
                     embeddings.shape.text(), stack.width());
  }
  require_between(embeddings.rows(), "the number of tokens in the batch", 1);
  if (!are_aligned({embeddings.data})) embeddings = host.clone(embeddings);

  if (Array& rotary = request.rotary) {
    rotary = operands.contiguous(rotary, "the rotary table", {DType::kFloat32});
    const Extents wanted{request.batch(), request.tokens(), stack.head_size};
    if (rotary.shape != wanted && rotary.shape != wanted.with(0, 1)) {
      fail<ValueError>("the rotary table has the shape {}; give it {}", rotary.shape.text(),
                       wanted.text());
    }
  }
  if (Array& mask = request.mask) {
    mask = operands.contiguous(mask, "attention_mask", {DType::kBool, DType::kInt64});
    require_rank(mask, "attention_mask", 2, "[batch, tokens]");
    require_between(mask.shape[0], "attention_mask's batch size", request.batch(), request.batch());
  }
  if (!request.keeps_cache && !request.past.tensors.empty()) {
    fail<ValueError>("a cache was given without use_cache; pass both or neither");
  }
  if (cuda::is_being_captured(host.current_stream(embeddings.device.index))) {
    fail<ValueError>("a CUDA graph is being captured, and a token is a graph of its own");
  }
}

// Checks the request, and makes room for its tokens.
KvBuffer admit(Host& host, const Stack& stack, Request& request) try {
  check_request(host, stack, request);
  const std::int64_t batch = request.batch();
  const std::int64_t tokens = request.tokens();
  KvBuffer cache = request.keeps_cache
                       ? KvBuffer::continuing(host, stack, request.past, batch, tokens)
                       : KvBuffer::scratch(host, stack, batch, tokens);
  if (request.mask) {
    require_between(request.mask.columns(), "attention_mask's length", cache.used() + tokens);
  }
  return cache;
} catch (const std::invalid_argument& error) {
  throw Refusal(error.what());
}

}  // namespace

Decoder::Decoder(Host& host, Stack stack) : stack_(std::move(stack)) { stack_.validate(host); }

Decoder::Result Decoder::run(Host& host, Request request) {
  KvBuffer cache = admit(host, stack_, request);
  const bool is_token = request.tokens() == 1 && request.batch() <= kMaxRows && request.keeps_cache;
  HiddenStates states =
      is_token ? run_token(host, request, cache) : run_prompt(host, stack_, request, cache);
  return {std::move(states), std::move(cache)};
}

HiddenStates Decoder::run_token(Host& host, const Request& request, const KvBuffer& cache) {
  const std::int64_t batch = request.batch();
  const int splits = TokenGraph::splits_for(stack_, batch, cache.used() + 1);
  const std::tuple key(host.current_stream(stack_.like().device.index), batch, splits);
  auto idle = idle_graphs_.extract(key);
  std::unique_ptr<TokenGraph> graph =
      idle ? std::move(idle.mapped()) : std::make_unique<TokenGraph>(host, stack_, batch, splits);
  HiddenStates states = graph->run(host, request, cache);
  idle_graphs_.emplace(key, std::move(graph));
  return states;
}

}  // namespace ds_jit::runtime::generation
