// Defines ds_jit::span, a view of a tensor's elements that checks its bounds in debug mode.
#pragma once

#include <ds_jit/detail/traits.h>

#ifdef DS_JIT_DETAIL_DEBUG
#include <ds_jit/detail/bounds_fault.h>

extern "C" {
#ifdef __CUDACC__
__device__
#endif
    ds_jit::detail::BoundsFault ds_jit_bounds_fault;
}

namespace ds_jit::detail {

template <class T>
struct Scratch {
  alignas(T) char bytes[sizeof(T)];
};

// Records the fault, and gives the access a harmless place: a trap would end the process on the
// CPU, and spoil the context on a GPU.
template <class T>
T& out_of_bounds(long long index, long long size, T* data, int axis = -1) {
  BoundsFault& fault = ds_jit_bounds_fault;
#ifdef __CUDACC__
  const bool first = atomicExch(&fault.happened, 1) == 0;
#else
  const bool first = __atomic_exchange_n(&fault.happened, 1, __ATOMIC_RELAXED) == 0;
#endif
  if (first) fault = {index, size, data, 1, axis};
  static Scratch<T> scratch;
  return reinterpret_cast<T&>(scratch);
}

}  // namespace ds_jit::detail
#endif

namespace ds_jit {

// The elements of a contiguous tensor, with their number.
template <class T>
class span {
 public:
  constexpr span(T* data, long long size) : data_(data), size_(size) {}

  template <class Constant, class = detail::only_if_t<detail::same<Constant, const T>, void>>
  constexpr operator span<Constant>() const {
    return {data_, size_};
  }

  constexpr T& operator[](long long index) const {
#ifdef DS_JIT_DETAIL_DEBUG
    if (index < 0 || index >= size_) return detail::out_of_bounds(index, size_, data_);
#endif
    return data_[index];
  }
  constexpr T* data() const { return data_; }
  constexpr long long size() const { return size_; }
  constexpr T* begin() const { return data_; }
  constexpr T* end() const { return data_ + size_; }

 private:
  // The host fills these in, in this order.
  T* data_;
  long long size_;
};

}  // namespace ds_jit
