// NVIDIA's own headers of warp, cache and cluster functions, and what they expect nvcc to define.
#pragma once

#define DS_JIT_DETAIL_BUILT_IN __device__ __forceinline__

// nvcc's votes have the names of Clang's, and other types.
#define DS_JIT_DETAIL_VOTE(kind, Result)                                             \
  DS_JIT_DETAIL_BUILT_IN Result ds_jit_detail_vote_##kind(unsigned mask, int vote) { \
    return __nvvm_vote_##kind##_sync(mask, vote);                                    \
  }
DS_JIT_DETAIL_VOTE(all, int)
DS_JIT_DETAIL_VOTE(any, int)
DS_JIT_DETAIL_VOTE(uni, int)
DS_JIT_DETAIL_VOTE(ballot, unsigned)
#define __nvvm_vote_all_sync ds_jit_detail_vote_all
#define __nvvm_vote_any_sync ds_jit_detail_vote_any
#define __nvvm_vote_uni_sync ds_jit_detail_vote_uni
#define __nvvm_vote_ballot_sync ds_jit_detail_vote_ballot

#define DS_JIT_DETAIL_SHUFFLE(kind)                                                          \
  DS_JIT_DETAIL_BUILT_IN unsigned __nvvm_shfl_##kind##_sync(unsigned mask, unsigned value,   \
                                                            unsigned lane, unsigned clamp) { \
    return __nvvm_shfl_sync_##kind##_i32(mask, value, lane, clamp);                          \
  }
DS_JIT_DETAIL_SHUFFLE(idx)
DS_JIT_DETAIL_SHUFFLE(up)
DS_JIT_DETAIL_SHUFFLE(down)
DS_JIT_DETAIL_SHUFFLE(bfly)

#define DS_JIT_DETAIL_MATCH(bits, Type)                                                           \
  DS_JIT_DETAIL_BUILT_IN unsigned __match##bits##_any_sync(unsigned mask, Type value) {           \
    return __nvvm_match_any_sync_i##bits(mask, value);                                            \
  }                                                                                               \
  DS_JIT_DETAIL_BUILT_IN unsigned __match##bits##_all_sync(unsigned mask, Type value, int* all) { \
    return __nvvm_match_all_sync_i##bits##p(mask, value, all);                                    \
  }
DS_JIT_DETAIL_MATCH(32, unsigned)
DS_JIT_DETAIL_MATCH(64, unsigned long long)

extern "C" {

#define DS_JIT_DETAIL_ADDRESS_SPACE(name, number)                                         \
  DS_JIT_DETAIL_BUILT_IN size_t __nv_cvta_generic_to_##name##_impl(const void* pointer) { \
    return (size_t)(void __attribute__((address_space(number)))*)pointer;                 \
  }                                                                                       \
  DS_JIT_DETAIL_BUILT_IN void* __nv_cvta_##name##_to_generic_impl(size_t address) {       \
    return (void*)(void __attribute__((address_space(number)))*)address;                  \
  }
DS_JIT_DETAIL_ADDRESS_SPACE(global, 1)
DS_JIT_DETAIL_ADDRESS_SPACE(shared, 3)
DS_JIT_DETAIL_ADDRESS_SPACE(constant, 4)
DS_JIT_DETAIL_ADDRESS_SPACE(local, 5)

DS_JIT_DETAIL_BUILT_IN unsigned __nvvm_get_smem_pointer(void* pointer) {
  return __nv_cvta_generic_to_shared_impl(pointer);
}
DS_JIT_DETAIL_BUILT_IN unsigned __nv_isGridConstant_impl(const void* pointer) {
  unsigned answer;
  asm("{.reg .pred p; isspacep.param p, %1; selp.u32 %0, 1, 0, p;}" : "=r"(answer) : "l"(pointer));
  return answer;
}

#define DS_JIT_DETAIL_REDUCE(name, Type, instruction)                             \
  DS_JIT_DETAIL_BUILT_IN Type __reduce_##name##_impl(unsigned mask, Type value) { \
    return __nvvm_redux_sync_##instruction(value, mask);                          \
  }
DS_JIT_DETAIL_REDUCE(add_sync_signed, int, add)
DS_JIT_DETAIL_REDUCE(min_sync_signed, int, min)
DS_JIT_DETAIL_REDUCE(max_sync_signed, int, max)
DS_JIT_DETAIL_REDUCE(add_sync_unsigned, unsigned, add)
DS_JIT_DETAIL_REDUCE(min_sync_unsigned, unsigned, umin)
DS_JIT_DETAIL_REDUCE(max_sync_unsigned, unsigned, umax)
DS_JIT_DETAIL_REDUCE(and_sync_unsigned, unsigned, and)
DS_JIT_DETAIL_REDUCE(or_sync_unsigned, unsigned, or)
DS_JIT_DETAIL_REDUCE(xor_sync_unsigned, unsigned, xor)

#define DS_JIT_DETAIL_ALIAS(name, clangs, Result, parameters, ...) \
  DS_JIT_DETAIL_BUILT_IN Result __nv_##name##_impl parameters { return clangs(__VA_ARGS__); }
DS_JIT_DETAIL_ALIAS(bswap16, __builtin_bswap16, unsigned short, (unsigned short x), x)
DS_JIT_DETAIL_ALIAS(bswap32, __builtin_bswap32, unsigned, (unsigned x), x)
DS_JIT_DETAIL_ALIAS(bswap64, __builtin_bswap64, unsigned long long, (unsigned long long x), x)
DS_JIT_DETAIL_ALIAS(isClusterShared, __nvvm_isspacep_shared_cluster, unsigned, (const void* p), p)
DS_JIT_DETAIL_ALIAS(cluster_map_shared_rank, __nvvm_mapa, void*, (const void* p, unsigned rank),
                    (void*)p, rank)
DS_JIT_DETAIL_ALIAS(cluster_query_shared_rank, __nvvm_getctarank, unsigned, (const void* p),
                    (void*)p)
DS_JIT_DETAIL_ALIAS(clusterDimIsSpecifed, __nvvm_is_explicit_cluster, unsigned, ())
DS_JIT_DETAIL_ALIAS(clusterRelativeBlockRank, __nvvm_read_ptx_sreg_cluster_ctarank, unsigned, ())
DS_JIT_DETAIL_ALIAS(clusterSizeInBlocks, __nvvm_read_ptx_sreg_cluster_nctarank, unsigned, ())
DS_JIT_DETAIL_ALIAS(cluster_barrier_arrive, __nvvm_barrier_cluster_arrive, void, ())
DS_JIT_DETAIL_ALIAS(cluster_barrier_arrive_relaxed, __nvvm_barrier_cluster_arrive_relaxed, void, ())
DS_JIT_DETAIL_ALIAS(cluster_barrier_wait, __nvvm_barrier_cluster_wait, void, ())
DS_JIT_DETAIL_ALIAS(threadfence_cluster, __nvvm_fence_sc_cluster, void, ())

#define DS_JIT_DETAIL_THREE_REGISTERS(name, reg)                                          \
  DS_JIT_DETAIL_BUILT_IN void __nv_##name##_impl(unsigned* x, unsigned* y, unsigned* z) { \
    *x = __nvvm_read_ptx_sreg_##reg##_x();                                                \
    *y = __nvvm_read_ptx_sreg_##reg##_y();                                                \
    *z = __nvvm_read_ptx_sreg_##reg##_z();                                                \
  }
DS_JIT_DETAIL_THREE_REGISTERS(clusterDim, cluster_nctaid)
DS_JIT_DETAIL_THREE_REGISTERS(clusterRelativeBlockIdx, cluster_ctaid)
DS_JIT_DETAIL_THREE_REGISTERS(clusterGridDimInClusters, nclusterid)
DS_JIT_DETAIL_THREE_REGISTERS(clusterIdx, clusterid)

#define DS_JIT_DETAIL_WIDE_ATOMICS(suffix, scope)                                                 \
  DS_JIT_DETAIL_BUILT_IN float2 __f2AtomicAdd##suffix(float2* address, float2 value) {            \
    float2 old;                                                                                   \
    asm volatile("atom" scope ".add.v2.f32 {%0, %1}, [%2], {%3, %4};"                             \
                 : "=f"(old.x), "=f"(old.y)                                                       \
                 : "l"(address), "f"(value.x), "f"(value.y)                                       \
                 : "memory");                                                                     \
    return old;                                                                                   \
  }                                                                                               \
  DS_JIT_DETAIL_BUILT_IN float4 __f4AtomicAdd##suffix(float4* address, float4 value) {            \
    float4 old;                                                                                   \
    asm volatile("atom" scope ".add.v4.f32 {%0, %1, %2, %3}, [%4], {%5, %6, %7, %8};"             \
                 : "=f"(old.x), "=f"(old.y), "=f"(old.z), "=f"(old.w)                             \
                 : "l"(address), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)           \
                 : "memory");                                                                     \
    return old;                                                                                   \
  }                                                                                               \
  DS_JIT_DETAIL_BUILT_IN void __u128AtomicCAS##suffix(void* address, void* expected, void* value, \
                                                      void* old) {                                \
    asm volatile("atom" scope ".cas.b128 %0, [%1], %2, %3;"                                       \
                 : "=q"(*(__int128*)old)                                                          \
                 : "l"(address), "q"(*(__int128*)expected), "q"(*(__int128*)value)                \
                 : "memory");                                                                     \
  }                                                                                               \
  DS_JIT_DETAIL_BUILT_IN void __u128AtomicExch##suffix(void* address, void* value, void* old) {   \
    asm volatile("atom" scope ".exch.b128 %0, [%1], %2;"                                          \
                 : "=q"(*(__int128*)old)                                                          \
                 : "l"(address), "q"(*(__int128*)value)                                           \
                 : "memory");                                                                     \
  }
DS_JIT_DETAIL_WIDE_ATOMICS(, "")
DS_JIT_DETAIL_WIDE_ATOMICS(_block, ".cta")
DS_JIT_DETAIL_WIDE_ATOMICS(_system, ".sys")

}  // extern "C"

#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <crt/sm_70_rt.h>
#include <crt/sm_80_rt.h>
#include <crt/sm_90_rt.h>
#include <sm_30_intrinsics.h>
#include <sm_32_intrinsics.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
