// c10::ArrayRef, a view of consecutive values, and c10's other small containers.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace c10 {

using std::make_optional, std::nullopt, std::nullopt_t, std::optional, std::string_view;

template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T& only) : data_(&only), size_(1) {}
  constexpr ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const T* begin, const T* end) : data_(begin), size_(end - begin) {}
  constexpr ArrayRef(const std::initializer_list<T>& values)
      : ArrayRef(values.begin(), values.size()) {}
  ArrayRef(const std::vector<T>& values) : ArrayRef(values.data(), values.size()) {}
  template <size_t N>
  constexpr ArrayRef(const std::array<T, N>& values) : ArrayRef(values.data(), N) {}
  template <size_t N>
  constexpr ArrayRef(const T (&values)[N]) : ArrayRef(values, N) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T* cbegin() const { return begin(); }
  constexpr const T* cend() const { return end(); }
  constexpr auto rbegin() const { return std::reverse_iterator(end()); }
  constexpr auto rend() const { return std::reverse_iterator(begin()); }

  constexpr const T& operator[](size_t index) const { return data_[index]; }
  constexpr const T& at(size_t index) const { return *slice(index, 1).data_; }
  constexpr const T& front() const { return at(0); }
  constexpr const T& back() const { return at(size_ - 1); }

  constexpr ArrayRef slice(size_t first, size_t count) const {
    if (first > size_ || count > size_ - first) throw std::out_of_range("ArrayRef: out of range");
    return {data_ + first, count};
  }
  constexpr ArrayRef slice(size_t first) const { return slice(first, size_ - first); }
  std::vector<T> vec() const { return {begin(), end()}; }

  constexpr bool equals(ArrayRef other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  friend constexpr bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
  friend constexpr bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;
using IntList = IntArrayRef;
using DimVector = std::vector<int64_t>;
template <class T, unsigned InPlace = 0>
using SmallVector = std::vector<T>;

template <class Range>
int64_t multiply_integers(const Range& factors) {
  int64_t product = 1;
  for (const auto factor : factors) product *= factor;
  return product;
}

// The integers from `first` up to `last`, for a range-based loop.
template <class Whole>
struct IntegerRange {
  struct Position {
    Whole operator*() const { return value; }
    void operator++() { ++value; }
    bool operator!=(Position limit) const { return value < limit.value; }
    Whole value;
  };
  Position begin() const { return {first}; }
  Position end() const { return {last}; }
  Whole first, last;
};

template <class First, class Whole>
IntegerRange<Whole> irange(First first, Whole last) {
  return {static_cast<Whole>(first), last};
}
template <class Whole>
IntegerRange<Whole> irange(Whole last) {
  return irange(0, last);
}

}  // namespace c10
