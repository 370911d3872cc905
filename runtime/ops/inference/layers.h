// The parts of a transformer layer that are built of norms and matrix products.
#pragma once

#include <array>

#include "runtime/ops/inference/linear.h"

namespace ds_jit::runtime::inference {

using ArrayPair = std::array<Array, 2>;

// DeepSpeed's ActivationFuncType is 0 for none, 1 for GELU and 2 for ReLU, then 3 and 4 for gates
// of GELU and SiLU.
inline constexpr int kGeluType = 1;

// Throws ValueError unless the type is a gate's.
Activation gate_of_type(int activation_type);

// Throws TypeError without beta, which would make it an RMS norm.
Norm::Weights layer_norm_of(const Array& gamma, const Array& beta, float epsilon);

// Of input + residual + bias. The second also returns that sum.
Array norm_of(Host& host, const Array& input, const Norm::Weights& weights,
              const Array& residual = {}, const Array& bias = {});
ArrayPair norm_and_sum(Host& host, const Array& input, const Norm::Weights& weights,
                       const Array& residual, const Array& bias);

Array product(Host& host, const Array& input, const Linear::Weight& weight, const Array& bias);

// Returns the product, and the norm that went into it.
ArrayPair normed_product(Host& host, const Array& input, const Norm::Weights& weights,
                         const Linear::Weight& weight, const Array& bias);

struct MlpWeights {
  Linear::Weight up;
  Array bias;  // Of the first product.
  int activation_type;
  Linear::Weight down;
};

Array mlp(Host& host, const Array& input, const MlpWeights& weights);

// Returns the output, and the norm that went into it. After attention that is the norm of input +
// residual + input_bias, and beside attention the norm of the residual alone.
ArrayPair mlp_gemm(Host& host, const Array& input, const Array& residual, const Array& input_bias,
                   const Norm::Weights& norm_weights, const MlpWeights& weights,
                   bool after_attention);

// Adds the input to the residual in place, and returns the output and the residual.
ArrayPair rms_mlp_gemm(Host& host, const Array& input, const Array& residual, const Array& gamma,
                       float epsilon, const MlpWeights& weights);

}  // namespace ds_jit::runtime::inference
