#include "runtime/launch/tensor.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace ds_jit::runtime {
namespace {

using Sizes = std::span<const std::int64_t>;

bool is_row_major(Sizes shape, Sizes strides) {
  std::int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return std::ranges::count(shape, 0) > 0;
    expected *= shape[axis];
  }
  return true;
}

}  // namespace

Layout Layout::of(Sizes shape, Sizes strides) {
  if (is_row_major(shape, strides)) return {};

  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;
  Layout layout{.order = kMixer};
  std::vector<std::pair<std::int64_t, std::int64_t>> strides_and_sizes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;  // Its stride means nothing.
    strides_and_sizes.emplace_back(strides[axis], shape[axis]);
    for (const std::int64_t number : {strides[axis], shape[axis]}) {
      layout.order = ((layout.order ^ static_cast<std::uint64_t>(number)) * kMixer) | 1;
      layout.order = (layout.order << 31) | (layout.order >> 33);
    }
  }
  std::ranges::sort(strides_and_sizes);
  for (std::int64_t expected = 1; const auto& [stride, size] : strides_and_sizes) {
    layout.dense = layout.dense && stride == expected;
    expected *= size;
  }
  return layout;
}

}  // namespace ds_jit::runtime
