// Defines ds_jit::view, a tensor with its sizes and strides that checks its bounds in debug mode.
#pragma once

#include <ds_jit/detail/index.h>
#include <ds_jit/detail/span.h>

namespace ds_jit {
namespace detail {
struct view_editor;
}  // namespace detail

template <class T, int Rank>
class view {
  static_assert(1 <= Rank && Rank <= detail::kMaxRank, "a view has one to four dimensions");

 public:
  template <class... Positions>
  constexpr T& operator()(Positions... positions) const {
    static_assert(sizeof...(Positions) == Rank, "give a view one position for each dimension");
    const long long along[]{static_cast<long long>(positions)...};
    return at(along);
  }

  constexpr T& operator[](const index<Rank>& position) const {
#ifndef DS_JIT_DETAIL_DEBUG
    if (position.is_offset_) return data_[position.row_major_];
#endif
    return at(position.along_);
  }
  constexpr T& operator[](long long position) const { return (*this)(position); }

  constexpr T* data() const { return data_; }
  constexpr long long size(int axis) const { return sizes_[axis]; }
  constexpr long long stride(int axis) const { return strides_[axis]; }  // In elements.

 private:
  friend struct detail::view_editor;

  constexpr T& at(const long long (&along)[Rank]) const {
    long long offset = 0;
    for (int axis = 0; axis < Rank; ++axis) {
#ifdef DS_JIT_DETAIL_DEBUG
      if (along[axis] < 0 || along[axis] >= sizes_[axis]) {
        return detail::out_of_bounds(along[axis], sizes_[axis], data_, axis);
      }
#endif
      offset += along[axis] * strides_[axis];
    }
    return data_[offset];
  }

  // The host fills these in, in this order.
  T* data_;
  long long sizes_[Rank];
  long long strides_[Rank];
};

namespace detail {

// Lets an entry point tell the compiler what the host has checked.
struct view_editor {
  template <class T, int Rank>
  static constexpr view<T, Rank> with_data(view<T, Rank> tensor, T* data) {
    tensor.data_ = data;
    return tensor;
  }

  // Anything but a view of this rank is returned as it is.
  template <int Rank, class T>
  static constexpr view<T, Rank> with_unit_stride(view<T, Rank> tensor) {
    tensor.strides_[Rank - 1] = 1;
    return tensor;
  }
  template <int Rank, class Other>
  static constexpr const Other& with_unit_stride(const Other& other) {
    return other;
  }
};

}  // namespace detail
}  // namespace ds_jit
