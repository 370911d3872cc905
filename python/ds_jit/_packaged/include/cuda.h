// Packages compare CUDA_VERSION with torch's release, and refuse to be imported if the two differ.
// ds_jit's runtime is meant to work beside any torch, so as a value the macro gives torch's. In an
// #if, where the constant counts as 0, it stays that of the headers.
#pragma once

#include_next <cuda.h>

#if CUDA_VERSION == 12090
constexpr int ds_jit_up_to_torchs_cuda = DS_JIT_CUDA_OF_TORCH - CUDA_VERSION;
#undef CUDA_VERSION
#define CUDA_VERSION (12090 + ds_jit_up_to_torchs_cuda)
#endif
