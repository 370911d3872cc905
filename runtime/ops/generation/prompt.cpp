#include "runtime/ops/generation/prompt.h"

#include <span>
#include <utility>

#include "runtime/op_support/geometry.h"
#include "runtime/ops/generation/ops.h"
#include "runtime/ops/generation/rotary.h"
#include "runtime/ops/inference/pointwise.h"

namespace ds_jit::runtime::generation {
namespace {

const ShippedKernel prepare_prompt_kernel({.file = "ops/generation/prompt.cu",
                                           .function = "generation::prepare_prompt",
                                           .variants = each_of(kFloatTypes),
                                           .ops = {&op}});

// Up to this many tokens the host limits the speed, so the layers share their working arrays.
// Beyond it memory matters more, and each array is freed once it has been read.
constexpr std::int64_t kMostTokensToShare = 2048;

// A product's bias is left to the kernel that reads the product next.
class Prompt {
 public:
  Prompt(Host& host, const Stack& stack, const Request& request, const KvBuffer& cache)
      : host_(host),
        stack_(stack),
        request_(request),
        cache_(cache),
        operands_(host, request.embeddings, "inputs_embeds"),
        residual_(request.embeddings),
        normed_(inference::Norm(operands_, residual_, stack.layers[0].attention_norm).run()) {}

  HiddenStates run() {
    HiddenStates states;
    for (int index = 0; index < stack_.depth(); ++index) {
      const Layer& layer = stack_.layers[index];
      if (request_.keeps_layer_inputs) states.layer_inputs.push_back(residual_);
      add_and_normalize(attend(index), layer.attention_output, layer.mlp_norm,
                        index == 0 || request_.keeps_layer_inputs);
      const bool is_last = index + 1 == stack_.depth();
      add_and_normalize(activate(layer), layer.down,
                        is_last ? stack_.final_norm : stack_.layers[index + 1].attention_norm,
                        false);
    }
    states.last = normed_;
    return states;
  }

 private:
  Array product(const Array& input, std::span<const Linear> linears, Array& output) const {
    std::int64_t outputs = 0;
    for (const Linear& linear : linears) outputs += linear.outputs();
    if (!output || output.columns() != outputs) {
      output = operands_.empty({request_.batch(), request_.tokens(), outputs});
    }
    const std::int64_t rows = output.rows();
    std::int64_t first = 0;
    for (const Linear& linear : linears) {
      multiply(host_, input.reshaped({rows, linear.inputs()}), linear.weight.transposed(0, 1), 1,
               output.reshaped({rows, outputs}).narrowed(1, first, linear.outputs()),
               request_.tf32);
      first += linear.outputs();
    }
    return rows <= kMostTokensToShare ? output : std::exchange(output, {});
  }

  // The residual stream is updated in place, unless the caller has its present values.
  void add_and_normalize(const Array& input, const Linear& linear, const Norm& next,
                         bool residual_is_shared) {
    const inference::Norm norm(operands_, product(input, {&linear, 1}, update_), next, residual_,
                               linear.bias, normed_);
    if (residual_is_shared) residual_ = operands_.empty(residual_.shape);
    norm.run(residual_);
  }

  [[nodiscard]] Array activate(const Layer& layer) {
    Array up = product(normed_, layer.up, up_);
    if (layer.up.size() > 1) return inference::gate(host_, up, {}, layer.activation);
    inference::add_bias(host_, up, layer.up[0].bias, layer.activation);
    return up;
  }

  [[nodiscard]] const char* bias_of(const Layer& layer, int part) const {
    if (layer.qkv.size() > 1) return layer.qkv[part].bias.data;
    const Array& fused = layer.qkv[0].bias;
    if (!fused) return nullptr;
    const std::int64_t heads_before = part == 0 ? 0 : stack_.heads + ((part - 1) * stack_.kv_heads);
    return fused.data + (heads_before * stack_.head_size * fused.element_bytes());
  }

  [[nodiscard]] Array attend(int index) {
    const Layer& layer = stack_.layers[index];
    const Array qkv = product(normed_, layer.qkv, qkv_);
    const std::int64_t heads = qkv.columns() / stack_.head_size;
    const std::int64_t tokens = request_.tokens();
    cuda::Geometry geometry = in_blocks(qkv.rows(), kThreads);
    geometry.grid[1] = static_cast<unsigned>(ceil_divide(heads, kWarps));
    launch(host_, prepare_prompt_kernel, qkv, geometry,
           PromptHeads{.qkv = qkv.data,
                       .biases = {bias_of(layer, 0), bias_of(layer, 1), bias_of(layer, 2)},
                       .heads = stack_.heads_of(layer),
                       .rotary = rotary_arguments(request_.rotary),
                       .cache = cache_.arguments(),
                       .layer = cache_.place_of(index),
                       .tokens = static_cast<int>(tokens)});

    const Array queries = qkv.split(2, heads, stack_.head_size).narrowed(2, 0, stack_.heads);
    const Array context =
        request_.attend(index, queries.transposed(1, 2), cache_.part_of(index, 0, tokens),
                        cache_.part_of(index, 1, tokens));
    require_rank(context, "attention's result", 4, "[batch, heads, tokens, size]");
    return operands_.with_shape(context.transposed(1, 2), "attention's result", queries.shape);
  }

  Host& host_;
  const Stack& stack_;
  const Request& request_;
  const KvBuffer& cache_;
  Operands operands_;
  Array residual_, normed_;
  Array qkv_, up_, update_;
};

}  // namespace

HiddenStates run_prompt(Host& host, const Stack& stack, const Request& request,
                        const KvBuffer& cache) {
  return Prompt(host, stack, request, cache).run();
}

}  // namespace ds_jit::runtime::generation
