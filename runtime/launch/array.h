// Defines Array, the strided tensor that ops work with, and its views.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

#include "runtime/launch/tensor.h"

namespace ds_jit::runtime {

// A shape, or strides. A negative axis counts from the end.
class Extents {
 public:
  static constexpr int kMaxRank = 8;

  Extents() = default;
  explicit Extents(std::span<const std::int64_t> values);  // Throws ValueError past kMaxRank.
  Extents(std::initializer_list<std::int64_t> values) : Extents(std::span(values)) {}

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] std::span<const std::int64_t> all() const {
    return std::span(values_).first(rank_);
  }
  std::int64_t& operator[](int axis) { return values_[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t operator[](int axis) const { return values_[axis < 0 ? axis + rank_ : axis]; }
  bool operator==(const Extents& other) const { return std::ranges::equal(all(), other.all()); }

  [[nodiscard]] std::int64_t product() const;
  [[nodiscard]] Extents with(int axis, std::int64_t value) const;
  [[nodiscard]] Extents replacing(int axis, std::initializer_list<std::int64_t> values) const;
  [[nodiscard]] Extents row_major_strides() const;
  [[nodiscard]] std::string text() const;  // "[2, 3]"

 private:
  std::array<std::int64_t, kMaxRank> values_{};
  int rank_ = 0;
};

struct Axes {
  Extents shape;
  Extents strides;
};

// A tensor with its shape and strides. It keeps the framework's tensor alive. Making a view does
// not call the framework.
struct Array {
  char* data = nullptr;
  DType dtype = DType::kVoid;
  Device device;
  Extents shape;
  Extents strides;
  std::shared_ptr<void> owner;  // The host's object. Null for an operand that is left out.
  bool is_view = false;
  std::int64_t offset = 0;  // From the owner's first element.

  explicit operator bool() const { return owner != nullptr; }
  [[nodiscard]] int rank() const { return shape.rank(); }
  [[nodiscard]] std::int64_t size() const { return shape.product(); }
  [[nodiscard]] int element_bytes() const { return traits_of(dtype).size; }
  [[nodiscard]] bool is_contiguous() const;

  // These treat the array as a matrix whose columns are the last axis.
  [[nodiscard]] std::int64_t rows() const { return shape.with(-1, 1).product(); }
  [[nodiscard]] std::int64_t columns() const { return shape[-1]; }

  [[nodiscard]] Array narrowed(int axis, std::int64_t start, std::int64_t length) const;
  [[nodiscard]] Array at(std::int64_t index) const;  // Along the first axis.
  [[nodiscard]] Array transposed(int first, int second) const;
  [[nodiscard]] Array split(int axis, std::int64_t outer, std::int64_t inner) const;
  // Repeats along a new axis that follows `axis`.
  [[nodiscard]] Array repeated(int axis, std::int64_t count) const;
  [[nodiscard]] Array reshaped(const Extents& wanted) const;  // The array must be contiguous.

 private:
  [[nodiscard]] Array viewed(const Extents& new_shape, const Extents& new_strides) const;
};

}  // namespace ds_jit::runtime
