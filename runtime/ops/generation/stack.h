// Describes a decoder stack: the layers of a transformer, from its embeddings to its last norm.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels_src/ops/generation/arguments.h"
#include "runtime/ops/inference/norm.h"

namespace ds_jit::runtime::generation {

using namespace ds_jit::generation;

using Norm = inference::Norm::Weights;

struct Linear {
  [[nodiscard]] std::int64_t outputs() const { return weight.shape[0]; }
  [[nodiscard]] std::int64_t inputs() const { return weight.shape[1]; }
  [[nodiscard]] bool is_input_major() const { return weight.strides[1] != 1; }

  Array weight;  // [outputs, inputs]. It is contiguous, or the transpose of a contiguous array.
  Array bias;
};

// Matrices with the same input, whose outputs follow one another.
using Linears = std::vector<Linear>;

struct Layer {
  Norm attention_norm;
  Linears qkv;                // One matrix, or one each for the queries, the keys and the values.
  Norm query_norm, key_norm;  // Their gammas may be absent.
  float scale;
  int window;  // How many keys a query sees, up to its own; 0 for all.
  Linear attention_output;
  Norm mlp_norm;
  Linears up;  // One matrix, or one and its gate.
  Activation activation;
  Linear down;
};

struct Stack {
  // Throws TypeError or ValueError if the parts do not fit one another, or the kernels.
  void validate(Host& host) const;

  // Has the stack's dtype and device.
  [[nodiscard]] const Array& like() const { return final_norm.gamma; }
  [[nodiscard]] std::int64_t width() const { return like().size(); }
  [[nodiscard]] std::int64_t depth() const { return std::ssize(layers); }
  [[nodiscard]] std::int64_t qkv_width() const { return (heads + (2LL * kv_heads)) * head_size; }
  [[nodiscard]] std::int64_t context_width() const { return std::int64_t{heads} * head_size; }
  [[nodiscard]] Heads heads_of(const Layer& layer) const;

  std::vector<Layer> layers;
  Norm final_norm;
  int heads, kv_heads, head_size;
};

inline NormWeights weights_of(const Norm& norm) {
  return {norm.gamma.data, norm.beta.data, norm.epsilon};
}

}  // namespace ds_jit::runtime::generation
