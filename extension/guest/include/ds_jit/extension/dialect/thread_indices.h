// threadIdx and its kin. Unlike Clang's own, these can be copied, as in `auto block = blockIdx`.
#pragma once

#define __CUDA_BUILTIN_VARS_H

struct uint3;
struct dim3;

#define DS_JIT_DETAIL_AXIS(reg, axis)                                    \
  __declspec(property(get = read_##axis)) unsigned axis;                 \
  __attribute__((device, always_inline)) static unsigned read_##axis() { \
    return __nvvm_read_ptx_sreg_##reg##_##axis();                        \
  }

// Clang's header defines the conversions, so the types keep its names.
#define DS_JIT_DETAIL_INDEX(name, reg)                                     \
  struct __cuda_builtin_##name##_t {                                       \
    DS_JIT_DETAIL_AXIS(reg, x)                                             \
    DS_JIT_DETAIL_AXIS(reg, y)                                             \
    DS_JIT_DETAIL_AXIS(reg, z)                                             \
    __attribute__((device)) operator dim3() const;                         \
    __attribute__((device)) operator uint3() const;                        \
    /* A copy reads the registers again, so it must stay in its thread. */ \
    void operator&() const = delete;                                       \
                                                                           \
   private:                                                                \
    const unsigned size_of_uint3_[3] = {};                                 \
  };                                                                       \
  constexpr __cuda_builtin_##name##_t name;

DS_JIT_DETAIL_INDEX(threadIdx, tid)
DS_JIT_DETAIL_INDEX(blockIdx, ctaid)
DS_JIT_DETAIL_INDEX(blockDim, ntid)
DS_JIT_DETAIL_INDEX(gridDim, nctaid)

constexpr int warpSize = 32;
