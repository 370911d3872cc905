// Changes what some functions of Clang's CUDA header call. That header is read after this one.
#pragma once

// dialect/intrinsics.h takes NVIDIA's instead. Among Clang's, a vector's atomicAdd is dropped if
// its result is unused, __ldcg may be moved past a store, and a sum of ints over a warp is
// unsigned.
#define __CLANG_CUDA_INTRINSICS_H__

// CUDA's headers expect these of glibc.
inline int __isnan(double x) { return __builtin_isnan(x); }
inline int __isinf(double x) { return __builtin_isinf_sign(x); }

// It is defined by a long double, which is smaller on the GPU.
#define __DEFINED_max_align_t
struct alignas(16) max_align_t {
  char bytes[32];
};

// nvcc leaves these names to the program. dialect/math.h gives them back.
#define powi ds_jit_detail_powi
#define powif ds_jit_detail_powif

// Clang approximates only the sine, the cosine and two logarithms.
#ifdef __CLANG_GPU_APPROX_TRANSCENDENTALS__
#define __nv_exp10f __nv_fast_exp10f
#define __nv_expf __nv_fast_expf
#define __nv_log10f __nv_fast_log10f
#define __nv_powf __nv_fast_powf
#define __nv_tanf __nv_fast_tanf
#define __nv_tanhf __nv_fast_tanhf
extern "C" __attribute__((device)) float __nv_fast_tanhf(float);
#endif

// nvcc lets a kernel call a constexpr function that may throw, such as std::array::at.
namespace std {
#define DS_JIT_DETAIL_TRAPS(...) \
  [[noreturn]] __attribute__((device)) inline void __VA_ARGS__ { __builtin_trap(); }
DS_JIT_DETAIL_TRAPS(__throw_bad_optional_access())
DS_JIT_DETAIL_TRAPS(__throw_bad_variant_access())
DS_JIT_DETAIL_TRAPS(__throw_out_of_range(const char*))
}  // namespace std

namespace ds_jit::detail {

// Clang's built-in puts a fence for the whole system before each exchange.
template <class T>
__attribute__((device, always_inline)) T compare_and_swap(T* address, T expected, T value) {
  asm volatile("" ::: "memory");  // Locks count on the compiler moving nothing past it.
  __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  asm volatile("" ::: "memory");
  return expected;
}

}  // namespace ds_jit::detail

#define __nvvm_atom_cas_gen_i ::ds_jit::detail::compare_and_swap<int>
#define __nvvm_atom_cas_gen_ll ::ds_jit::detail::compare_and_swap<long long>

#define DS_JIT_DETAIL_ATOM(instruction, kind, address, value) \
  ({                                                          \
    __typeof__(value) old;                                    \
    asm volatile("atom." instruction " %0, [%1], %2;"         \
                 : "=" kind(old)                              \
                 : "l"(address), kind(value)                  \
                 : "memory");                                 \
    old;                                                      \
  })

// Clang's compare these unsigned numbers as signed.
#define __nvvm_atom_cta_max_gen_ui(...) DS_JIT_DETAIL_ATOM("cta.max.u32", "r", __VA_ARGS__)
#define __nvvm_atom_cta_min_gen_ui(...) DS_JIT_DETAIL_ATOM("cta.min.u32", "r", __VA_ARGS__)
#define __nvvm_atom_sys_max_gen_ui(...) DS_JIT_DETAIL_ATOM("sys.max.u32", "r", __VA_ARGS__)
#define __nvvm_atom_sys_min_gen_ui(...) DS_JIT_DETAIL_ATOM("sys.min.u32", "r", __VA_ARGS__)
#define __nvvm_atom_cta_max_gen_ull(...) DS_JIT_DETAIL_ATOM("cta.max.u64", "l", __VA_ARGS__)
#define __nvvm_atom_cta_min_gen_ull(...) DS_JIT_DETAIL_ATOM("cta.min.u64", "l", __VA_ARGS__)
#define __nvvm_atom_sys_max_gen_ull(...) DS_JIT_DETAIL_ATOM("sys.max.u64", "l", __VA_ARGS__)
#define __nvvm_atom_sys_min_gen_ull(...) DS_JIT_DETAIL_ATOM("sys.min.u64", "l", __VA_ARGS__)

// Clang's is a loop over the word that holds the number, between two fences.
#define __nvvm_atom_cas_gen_us(address, expected, value)   \
  ({                                                       \
    unsigned short old;                                    \
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;"          \
                 : "=h"(old)                               \
                 : "l"(address), "h"(expected), "h"(value) \
                 : "memory");                              \
    old;                                                   \
  })
