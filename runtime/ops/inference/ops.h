// Declares the ops of the inference family.
#pragma once

#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime::inference {

extern const Op transformer_inference;
extern const Op spatial_inference;

}  // namespace ds_jit::runtime::inference
