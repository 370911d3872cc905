// Declares the ops of the quantization family.
#pragma once

#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime::quantization {

extern const Op quantizer;
extern const Op fp_quantizer;

}  // namespace ds_jit::runtime::quantization
