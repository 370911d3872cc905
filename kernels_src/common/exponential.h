// Provides the quick exponential of a softmax.
#pragma once

namespace ds_jit::gpu {

// exp2f would add steps for subnormal results, which cannot matter beside a weight of 1.
__forceinline__ float power_of_two(float exponent) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
#endif
  return exponent;
}

}  // namespace ds_jit::gpu
