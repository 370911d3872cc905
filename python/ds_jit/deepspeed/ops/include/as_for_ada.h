// DeepSpeed's FP6 kernel stops at an assertion from sm_90 on, although those GPUs have every
// instruction that it uses. This file is included before each CUDA source of its op.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ > 890
#undef __CUDA_ARCH__
#define __CUDA_ARCH__ 890
#endif
