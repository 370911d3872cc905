#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/ops/inference/norm.h"

namespace ds_jit::runtime::inference {

// A product with a weight, then a bias and an activation. With few rows it is one launch, together
// with a norm or a gate before it.
class Linear {
 public:
  struct Weight {
    Array values;  // [in, out]; or [out, in], if transposed or int8.
    Array scales;  // For int8: as many as its first axis says, each for an equal run of rows.
    bool int8 = false;
    bool transposed = false;
  };

  // Checks everything, and launches nothing.
  Linear(const Operands& operands, std::int64_t inputs, const Weight& weight, std::string_view name,
         const Array& bias = {}, Activation activation = Activation::kNone);

  [[nodiscard]] std::int64_t outputs() const { return weight_.shape[1]; }

  // With a gate, the input has twice the weight's rows.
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

// [out, in] int8, as `dtype`.
Array dequantize_weight(Host& host, const Array& weight, const Array& scales, std::int64_t groups,
                        DType dtype);

// [tokens, experts, capacity] and [tokens, hidden] give [experts, capacity, hidden].
Array dispatch_to_experts(Host& host, const Array& routes, const Array& tokens);

}  // namespace ds_jit::runtime::inference
