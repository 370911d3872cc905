// Lets a kernel start while the one before it still runs, from sm_90 on (NVIDIA's "programmatic
// dependent launch"). Until it has waited, a kernel may neither read what the kernels that it
// overlaps write, nor write what they use.
#pragma once

#include <ds_jit/detail/basics.h>

namespace ds_jit::gpu {

__forceinline__ void let_next_kernel_start() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__forceinline__ void wait_for_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The compiler would put earlier loads off until their values are used, where each is waited for.
__forceinline__ void issue_loads_here() { __syncwarp(); }

}  // namespace ds_jit::gpu
