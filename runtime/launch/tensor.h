#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "jit/signature.h"
#include "runtime/loader/device.h"

namespace ds_jit::runtime {

// How a tensor's elements lie in memory.
struct Layout {
  // Without gaps or overlaps, in whatever order.
  bool dense = true;
  // 0 for row-major. Two dense tensors of one order and length line up element by element.
  std::uint64_t order = 0;

  static Layout of(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides);
  [[nodiscard]] bool contiguous() const { return dense && order == 0; }
};

// A view of someone else's tensor, good for one call.
struct Tensor {
  void* data = nullptr;
  std::int64_t length = 0;
  DType dtype = DType::kOther;
  Device device;
  Layout layout;
  void* owner = nullptr;  // The host's own object; null for another library's array.
  bool read_only = false;

  [[nodiscard]] std::uintptr_t begin() const { return reinterpret_cast<std::uintptr_t>(data); }
  [[nodiscard]] std::uintptr_t end() const { return begin() + (length * traits_of(dtype).size); }
  [[nodiscard]] bool overlaps(const Tensor& other) const {
    return std::max(begin(), other.begin()) < std::min(end(), other.end());
  }
};

}  // namespace ds_jit::runtime
