// Implements the matrix products of the inference op, with floating-point or int8 weights.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/ops/inference/norm.h"

namespace ds_jit::runtime::inference {

// Multiplies by a weight, and then applies a bias and an activation. If the input has few rows, all
// of that is one launch, which also includes a preceding norm or gate.
class Linear {
 public:
  struct Weight {
    Array values;  // [in, out]; or [out, in], if transposed or int8.
    // For int8 only. The first axis gives the number of scales, and each scale covers the same
    // number of consecutive rows.
    Array scales;
    bool int8 = false;
    bool transposed = false;
  };

  // Checks everything, and launches nothing.
  Linear(const Operands& operands, std::int64_t inputs, const Weight& weight, std::string_view name,
         const Array& bias = {}, Activation activation = Activation::kNone);

  [[nodiscard]] std::int64_t outputs() const { return weight_.shape[1]; }

  // With gating, the input has twice as many columns as the weight has inputs.
  Array operator()(const Array& input, Activation gating = Activation::kNone) const;
  Array operator()(const Norm& norm) const;  // Fills the norm's output, too.

 private:
  [[nodiscard]] bool can_fuse(const gpu::Matrix& input, DType dtype) const;
  [[nodiscard]] Array fused(const Array& input, const Normalization& source,
                            Activation gating) const;
  [[nodiscard]] Array in_steps(const Array& input) const;

  Host& host_;
  bool transposed_;
  Array weight_;  // Always viewed as [in, out].
  Array scales_, bias_;
  Activation activation_;
};

// Converts an int8 weight of [out, in] to `dtype`.
Array dequantize_weight(Host& host, const Array& weight, const Array& scales, std::int64_t groups,
                        DType dtype);

// Takes `routes` of [tokens, experts, capacity] and `tokens` of [tokens, hidden], and returns
// [experts, capacity, hidden].
Array dispatch_to_experts(Host& host, const Array& routes, const Array& tokens);

}  // namespace ds_jit::runtime::inference
