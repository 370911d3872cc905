#include "runtime/ops/quantization/ops.h"

#include "runtime/op_support/copy.h"

namespace ds_jit::runtime::quantization {

const Op quantizer{.name = "quantizer", .borrowed = {{&copy_kernel}}};
const Op fp_quantizer{.name = "fp_quantizer", .borrowed = {{&copy_kernel}}};

}  // namespace ds_jit::runtime::quantization
