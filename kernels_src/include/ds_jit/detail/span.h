#pragma once

namespace ds_jit {

// The elements of a contiguous tensor, with their number.
template <class T>
class span {
 public:
  constexpr span(T* data, long long size) : data_(data), size_(size) {}

  constexpr T& operator[](long long index) const { return data_[index]; }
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
