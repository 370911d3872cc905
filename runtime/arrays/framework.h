#pragma once

#include <cstdint>

#include "runtime/arrays/array.h"
#include "runtime/host.h"

namespace ds_jit::runtime {

// What ops that return tensors need from the library that owns them, beyond a Host.
class Framework {
 public:
  struct RandomDraw {
    std::uint64_t seed;
    std::uint64_t call;
  };

  virtual ~Framework() = default;

  virtual Host& host() = 0;

  // Both are contiguous and aligned.
  virtual Array empty(const Extents& shape, DType dtype, Device device) = 0;
  virtual Array clone(const Array& array) = 0;

  // output = scale * left * right, for stacks of matrices whose rows or columns are contiguous.
  virtual void multiply(const Array& left, const Array& right, float scale,
                        const Array& output) = 0;

  // Advances the device's own generator, so that seeding that seeds the ops too.
  virtual RandomDraw draw_random(Device device) = 0;

  Array empty(const Extents& shape, const Array& like) {
    return empty(shape, like.dtype, like.device);
  }
};

}  // namespace ds_jit::runtime
