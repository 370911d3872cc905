#include "runtime/ops/generation/stack.h"

#include "base/error.h"
#include "runtime/cuda/kernel_chain.h"
#include "runtime/op_support/geometry.h"

namespace ds_jit::runtime::generation {
namespace {

constexpr int kInputMultiple = kStepBytes / 2;
constexpr int kMaxWidth = 1 << 20;  // The kernels index a token's rows with an int.

void require_multiple(std::int64_t value, std::string_view name, int multiple, int most) {
  if (require_between(value, name, multiple, most) % multiple == 0) return;
  fail<ValueError>("{} is {}; it must be a multiple of {}", name, value, multiple);
}

// A graph keeps the weights' addresses, so they must be usable where they lie.
class WeightChecks {
 public:
  WeightChecks(Host& host, const Array& like) : operands_(host, like, "the last norm's weight") {}

  void vector(const Array& array, std::string_view name, std::int64_t size) const {
    if (!array) return;
    operands_.check(array, name);
    if (array.shape != Extents{size}) {
      fail<ValueError>("{} has the shape {}; give it [{}]", name, array.shape.text(), size);
    }
    require_dense(array, name);
  }

  void norm(const Norm& norm, std::int64_t size) const {
    operands_.check(norm.gamma, "a norm's weight");
    vector(norm.gamma, "a norm's weight", size);
    vector(norm.beta, "a norm's bias", size);
  }

  void linear(const Linear& linear, std::int64_t outputs, std::int64_t inputs) const {
    const Array& weight = linear.weight;
    operands_.check(weight, "a weight");
    if (weight.shape != Extents{outputs, inputs}) {
      fail<ValueError>("a weight has the shape {}; give it [{}, {}]", weight.shape.text(), outputs,
                       inputs);
    }
    require_multiple(inputs, "a weight's number of inputs", kInputMultiple, kMaxWidth);
    require_multiple(outputs, "a weight's number of outputs", kTileOutputs, kMaxWidth);
    require_dense(linear.is_input_major() ? weight.transposed(0, 1) : weight, "a weight");
    vector(linear.bias, "a bias", outputs);
  }

 private:
  static void require_dense(const Array& array, std::string_view name) {
    if (array.is_contiguous() && are_aligned({array.data})) return;
    fail<ValueError>("{} is strided or not aligned to 16 bytes; clone it", name);
  }

  Operands operands_;
};

void check_attention(const WeightChecks& checks, const Stack& stack, const Layer& layer) {
  checks.norm(layer.attention_norm, stack.width());
  if (layer.qkv.size() == 1) {
    checks.linear(layer.qkv[0], stack.qkv_width(), stack.width());
  } else if (layer.qkv.size() == 3) {
    for (const Linear& linear : layer.qkv) {
      const std::int64_t heads = &linear == layer.qkv.data() ? stack.heads : stack.kv_heads;
      checks.linear(linear, heads * stack.head_size, stack.width());
      if (linear.is_input_major() == layer.qkv[0].is_input_major()) continue;
      fail<ValueError>("only some of the QKV weights are transposed; store them all alike");
    }
  } else {
    fail<ValueError>("a layer has {} QKV weights; give it 1 or 3", layer.qkv.size());
  }
  for (const Norm* norm : {&layer.query_norm, &layer.key_norm}) {
    checks.vector(norm->gamma, "a QK norm's weight", stack.head_size);
    if (norm->beta) fail<ValueError>("a QK norm has a bias; it must be an RMS norm");
  }
  require_between(layer.window, "the sliding window", 0);
  checks.linear(layer.attention_output, stack.width(), stack.context_width());
}

void check_mlp(const WeightChecks& checks, const Stack& stack, const Layer& layer) {
  checks.norm(layer.mlp_norm, stack.width());
  const bool gated =
      layer.activation == Activation::kSilu || layer.activation == Activation::kExactGelu;
  if (layer.up.size() != (gated ? 2 : 1)) {
    fail<ValueError>("SiLU and the exact GELU need a gate, and other activations cannot have one");
  }
  require_rank(layer.down.weight, "a weight", 2, "[outputs, inputs]");
  checks.linear(layer.down, stack.width(), layer.down.inputs());
  for (const Linear& linear : layer.up) {
    checks.linear(linear, layer.down.inputs(), stack.width());
    if (gated && (linear.bias || linear.is_input_major())) {
      fail<ValueError>("a gated MLP has a bias or a transposed weight; it must have neither");
    }
  }
}

}  // namespace

void Stack::validate(Host& host) const {
  const WeightChecks checks(host, like());
  if (cuda::driver_version().major < cuda::KernelChain::kLeastDriverMajor) {
    fail<ValueError>("the NVIDIA driver is too old for these graphs; install 525 or later");
  }
  require_between(depth(), "the number of layers", 1);
  require_between(heads, "the number of heads", 1, kMaxWidth / kMaxHeadSize);
  if (heads % require_between(kv_heads, "the number of key heads", 1) != 0) {
    fail<ValueError>("there are {} key heads; give a divisor of the {} heads", kv_heads, heads);
  }
  require_multiple(head_size, "the head size", kKeyLanes, kMaxHeadSize);
  checks.norm(final_norm, width());
  for (const Layer& layer : layers) {
    check_attention(checks, *this, layer);
    check_mlp(checks, *this, layer);
  }
}

Heads Stack::heads_of(const Layer& layer) const {
  return {heads, kv_heads, head_size, weights_of(layer.query_norm), weights_of(layer.key_norm)};
}

}  // namespace ds_jit::runtime::generation
