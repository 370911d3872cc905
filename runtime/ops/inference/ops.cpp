#include "runtime/ops/inference/ops.h"

#include "runtime/op_support/copy.h"
#include "runtime/ops/quantization/integers.h"

namespace ds_jit::runtime::inference {

// int8 weights are dequantized for the larger products.
const Op transformer_inference{
    .name = "transformer_inference",
    .borrowed = {{&copy_kernel},
                 {&quantization::dequantize_kernel},
                 {&quantization::dequantize_packed_kernel, {DType::kFloat16, 8}}}};

const Op spatial_inference{.name = "spatial_inference"};

}  // namespace ds_jit::runtime::inference
