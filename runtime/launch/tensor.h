// Defines Tensor, the flat, non-owning view in which a tensor is passed to a kernel.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/byte_range.h"
#include "jit/signature.h"
#include "runtime/loader/device.h"

namespace ds_jit::runtime {

// How a tensor's elements lie in memory.
struct Layout {
  // Whether the elements have no gaps or overlaps, whatever the order of the axes.
  bool dense = true;
  // Identifies the order of the axes in memory, and is 0 for row-major. Two dense tensors with the
  // same order and length match element by element.
  std::uint64_t order = 0;

  static Layout of(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides);
  [[nodiscard]] bool contiguous() const { return dense && order == 0; }
};

struct Axes;

// Reads a tensor's sizes and strides when they are wanted, since few kernels take them.
struct LazyAxes {
  Axes (*read)(const void* source) = nullptr;
  const void* source = nullptr;
};

// A view of someone else's tensor, valid for one call.
struct Tensor {
  void* data = nullptr;
  std::int64_t length = 0;
  DType dtype = DType::kOther;
  Device device;
  Layout layout;
  void* owner = nullptr;  // The host's own object; null for another library's array.
  bool read_only = false;
  LazyAxes axes;
  void* own_stream = nullptr;  // On which another library works with its array, if it says so.

  [[nodiscard]] std::uintptr_t begin() const { return reinterpret_cast<std::uintptr_t>(data); }
  [[nodiscard]] std::uintptr_t end() const { return begin() + (length * traits_of(dtype).size); }
  [[nodiscard]] ByteRange range() const { return {begin(), end()}; }
};

}  // namespace ds_jit::runtime
