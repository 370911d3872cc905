// The loop of <ATen/cuda/detail/KernelUtils.h>. Many sources define their own, with this name.
#pragma once

#define CUDA_KERNEL_LOOP_TYPE(i, count, Index)                                        \
  int64_t ds_jit_##i = (static_cast<int64_t>(blockIdx.x) * blockDim.x) + threadIdx.x; \
  for (Index i = ds_jit_##i; ds_jit_##i < (count);                                    \
       i = ds_jit_##i += static_cast<int64_t>(blockDim.x) * gridDim.x)
#define CUDA_KERNEL_LOOP(i, count) CUDA_KERNEL_LOOP_TYPE(i, count, int)
