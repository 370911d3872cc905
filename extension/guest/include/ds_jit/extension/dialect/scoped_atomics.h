// The __nv_atomic functions, which are built into nvcc from 12.8. Clang's own ignore the order of a
// read-modify-write on the GPU, so each of these is a relaxed one between fences.
#pragma once

#include <type_traits>

enum {
  __NV_ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST,
};

enum {
  __NV_THREAD_SCOPE_THREAD,
  __NV_THREAD_SCOPE_BLOCK,
  __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM,
};

#define DS_JIT_DETAIL_ORDER int order, int scope = __NV_THREAD_SCOPE_SYSTEM

__device__ __forceinline__ void __nv_atomic_thread_fence(DS_JIT_DETAIL_ORDER) {
  if (order == __NV_ATOMIC_RELAXED) return;
  if (scope <= __NV_THREAD_SCOPE_BLOCK) return __threadfence_block();
  scope == __NV_THREAD_SCOPE_SYSTEM ? __threadfence_system() : __threadfence();
}

namespace ds_jit::detail {

class Fences {
 public:
  __device__ Fences(int order, int scope) : order_(order), scope_(scope) {
    if (order >= __NV_ATOMIC_RELEASE) __nv_atomic_thread_fence(order, scope);
  }
  __device__ ~Fences() {
    if (order_ != __NV_ATOMIC_RELEASE) __nv_atomic_thread_fence(order_, scope_);
  }

 private:
  int order_, scope_;
};

}  // namespace ds_jit::detail

template <class T>
__device__ std::remove_cv_t<T> __nv_atomic_load_n(T* address, DS_JIT_DETAIL_ORDER) {
  const ds_jit::detail::Fences fences(order, scope);
  return __atomic_load_n(address, __ATOMIC_RELAXED);
}

#define DS_JIT_DETAIL_ATOMIC(name)                                                                 \
  template <class T>                                                                               \
  __device__ auto __nv_atomic_##name(T* address, std::remove_cv_t<T> value, DS_JIT_DETAIL_ORDER) { \
    const ds_jit::detail::Fences fences(order, scope);                                             \
    return __atomic_##name(address, value, __ATOMIC_RELAXED);                                      \
  }
DS_JIT_DETAIL_ATOMIC(store_n)
DS_JIT_DETAIL_ATOMIC(exchange_n)
DS_JIT_DETAIL_ATOMIC(fetch_add)
DS_JIT_DETAIL_ATOMIC(fetch_sub)
DS_JIT_DETAIL_ATOMIC(fetch_and)
DS_JIT_DETAIL_ATOMIC(fetch_or)
DS_JIT_DETAIL_ATOMIC(fetch_xor)
DS_JIT_DETAIL_ATOMIC(fetch_min)
DS_JIT_DETAIL_ATOMIC(fetch_max)

template <class T>
__device__ bool __nv_atomic_compare_exchange_n(T* address, T* expected, std::remove_cv_t<T> value,
                                               bool /*may_fail*/, int order, int order_if_failed,
                                               int scope = __NV_THREAD_SCOPE_SYSTEM) {
  const bool has_one_order = order_if_failed == __NV_ATOMIC_RELAXED || order_if_failed == order;
  const ds_jit::detail::Fences fences(has_one_order ? order : __NV_ATOMIC_SEQ_CST, scope);
  return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}
