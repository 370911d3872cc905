// Accessors, which index a tensor's elements with [], on both devices.
#pragma once

#include <ds_jit/extension/half.h>

DS_JIT_DETAIL_BEGIN_BOTH_SIDES
namespace at {

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};

template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};

// It refers to sizes and strides that something else holds.
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits,
          class Index = int64_t>
class TensorAccessor {
 public:
  using PtrType = typename Traits<T>::PtrType;

  TensorAccessor(PtrType data, const Index* sizes, const Index* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  T* data() const { return data_; }
  Index size(Index axis) const { return sizes_[axis]; }
  Index stride(Index axis) const { return strides_[axis]; }

  decltype(auto) operator[](Index index) const {
    if constexpr (N == 1) {
      return data_[strides_[0] * index];
    } else {
      return TensorAccessor<T, N - 1, Traits, Index>(data_ + (strides_[0] * index), sizes_ + 1,
                                                     strides_ + 1);
    }
  }

 private:
  PtrType data_;
  const Index* sizes_;
  const Index* strides_;
};

// It holds its own sizes and strides, so it can be a kernel's argument.
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits,
          class Index = int64_t>
class GenericPackedTensorAccessor {
 public:
  using PtrType = typename Traits<T>::PtrType;

  template <class Given>
  GenericPackedTensorAccessor(PtrType data, const Given* sizes, const Given* strides)
      : data_(data) {
    for (size_t axis = 0; axis < N; ++axis) {
      sizes_[axis] = static_cast<Index>(sizes[axis]);
      strides_[axis] = static_cast<Index>(strides[axis]);
    }
  }

  T* data() const { return data_; }
  Index size(Index axis) const { return sizes_[axis]; }
  Index stride(Index axis) const { return strides_[axis]; }

  decltype(auto) operator[](Index index) const {
    return TensorAccessor<T, N, Traits, Index>(data_, sizes_, strides_)[index];
  }

 private:
  PtrType data_;
  Index sizes_[N];
  Index strides_[N];
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits,
          class Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;

}  // namespace at
DS_JIT_DETAIL_END_BOTH_SIDES
