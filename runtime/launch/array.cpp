#include "runtime/launch/array.h"

#include <functional>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::runtime {

Extents::Extents(std::span<const std::int64_t> values) : rank_(static_cast<int>(values.size())) {
  if (rank_ > kMaxRank) {
    fail<ValueError>("a tensor has {} dimensions and the limit is {}; merge some", rank_, kMaxRank);
  }
  std::ranges::copy(values, values_.begin());
}

std::int64_t Extents::product() const {
  return std::accumulate(all().begin(), all().end(), std::int64_t{1}, std::multiplies());
}

Extents Extents::with(int axis, std::int64_t value) const {
  Extents changed = *this;
  changed[axis] = value;
  return changed;
}

Extents Extents::replacing(int axis, std::initializer_list<std::int64_t> values) const {
  std::array<std::int64_t, size_t{2} * kMaxRank> joined{};
  auto end = std::ranges::copy(all().first(axis), joined.begin()).out;
  end = std::ranges::copy(values, end).out;
  end = std::ranges::copy(all().subspan(axis + 1), end).out;
  return Extents(std::span<const std::int64_t>(joined.begin(), end));
}

Extents Extents::row_major_strides() const {
  Extents strides = *this;
  std::int64_t stride = 1;
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(values_[axis], 1);
  }
  return strides;
}

std::string Extents::text() const {
  return "[" + join(all(), ", ", [](std::int64_t value) { return std::to_string(value); }) + "]";
}

bool Array::is_contiguous() const { return Layout::of(shape.all(), strides.all()).contiguous(); }

Array Array::viewed(const Extents& new_shape, const Extents& new_strides) const {
  return {data, dtype, device, new_shape, new_strides, owner, true, offset};
}

Array Array::narrowed(int axis, std::int64_t start, std::int64_t length) const {
  Array view = viewed(shape.with(axis, length), strides);
  view.offset += start * strides[axis];
  view.data += start * strides[axis] * element_bytes();
  return view;
}

Array Array::at(std::int64_t index) const {
  return narrowed(0, index, 1).viewed(shape.replacing(0, {}), strides.replacing(0, {}));
}

Array Array::transposed(int first, int second) const {
  Array view = viewed(shape, strides);
  std::swap(view.shape[first], view.shape[second]);
  std::swap(view.strides[first], view.strides[second]);
  return view;
}

Array Array::split(int axis, std::int64_t outer, std::int64_t inner) const {
  return viewed(shape.replacing(axis, {outer, inner}),
                strides.replacing(axis, {inner * strides[axis], strides[axis]}));
}

Array Array::repeated(int axis, std::int64_t count) const {
  return viewed(shape.replacing(axis, {shape[axis], count}),
                strides.replacing(axis, {strides[axis], 0}));
}

Array Array::reshaped(const Extents& wanted) const {
  return viewed(wanted, wanted.row_major_strides());
}

}  // namespace ds_jit::runtime
