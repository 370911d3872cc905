// Declares the two ops of DeepSpeed's second inference engine that ds_jit has kernels for.
#pragma once

#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime::ragged {

extern const Op device_op;   // ragged_device_ops
extern const Op product_op;  // cutlass_ops

// The engine itself refuses older GPUs.
inline constexpr int kLeastArchitecture = 80;

inline constexpr DTypes kInt32Only = {DType::kInt32};
inline constexpr DTypes kInt64Only = {DType::kInt64};

}  // namespace ds_jit::runtime::ragged
