#include "runtime/ops/quantization/ops.h"

#include "runtime/op_support/copy.h"
#include "runtime/ops/quantization/integers.h"

namespace ds_jit::runtime::quantization {

const Op quantizer{.name = "quantizer",
                   .borrowed = {{&copy_kernel},
                                {&dequantize_kernel, {DType::kFloat32}},
                                {&dequantize_kernel, {DType::kFloat16}}}};
const Op fp_quantizer{.name = "fp_quantizer", .borrowed = {{&copy_kernel}}};

}  // namespace ds_jit::runtime::quantization
