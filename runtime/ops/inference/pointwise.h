// Implements the elementwise functions of the inference ops: biases, activations and residuals.
#pragma once

#include <initializer_list>

#include "kernels_src/ops/inference/arguments.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::inference {

using namespace ds_jit::inference;

extern const ShippedKernel sum_kernel;
extern const ShippedKernel gate_kernel;

// Returns the output size of a gated activation, which is half of `channels`. Throws ValueError if
// `channels` is odd.
std::int64_t gated_size(std::int64_t channels, std::string_view name);

// These two take arrays that have been checked.
void add_bias(Host& host, const Array& values, const Array& bias, Activation activation);
Array gate(Host& host, const Array& input, const Array& bias, Activation activation);

// In place, if `input` is contiguous.
Array bias_activation(Host& host, const Array& input, const Array& bias, Activation activation);
Array bias_residual(Host& host, const Array& input, const Array& residual, const Array& bias);

Array gated_activation(Host& host, const Array& input, const Array& bias, Activation activation);

// Adds up a layer's outputs, biases and residual, and stores the sum in `residual`. Terms that
// every tensor-parallel rank has in full are divided by `ranks`, so that the sum over the ranks
// counts them once.
Array residual_add_bias(Host& host, const Array& hidden, const Array& residual,
                        const Array& attention, const Array& attention_bias,
                        const Array& final_bias, int ranks, bool mlp_after_attention,
                        bool add_attention_bias, bool pre_norm);

// a = gamma * a + b
Array vector_add(Host& host, const Array& a, const Array& b, float gamma);

// output = output * the second half of the coefficients + residual * their first half
Array mix_experts(Host& host, const Array& residual, const Array& coefficients,
                  const Array& output);

// Adds per-channel biases to 4-D images or to [batch, tokens, channels]. Images are returned in
// channels-last order. `other` and `other_bias` may be absent.
Array add_channel_biases(Host& host, const Array& input, const Array& bias, const Array& other,
                         const Array& other_bias);

}  // namespace ds_jit::runtime::inference
