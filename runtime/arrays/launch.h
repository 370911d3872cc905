#pragma once

#include <cstdint>
#include <initializer_list>

#include "gpu/shapes.h"
#include "runtime/arrays/framework.h"
#include "runtime/ops/op.h"

// Launches the shipped GPU kernels that take one struct.
namespace ds_jit::runtime {

constexpr std::int64_t ceil_divide(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_divide(value, multiple) * multiple;
}

inline int lanes_of(DType dtype) { return gpu::kPacketBytes / traits_of(dtype).size; }

bool are_aligned(std::initializer_list<const void*> addresses);

// A matrix of this dtype, with the addresses of its operands. Throws ValueError if it is too wide.
gpu::Matrix matrix_of(std::int64_t rows, std::int64_t columns, DType dtype,
                      std::initializer_list<const void*> addresses);

// Throws ValueError if a GPU cannot have so many blocks.
cuda::Geometry in_blocks(std::int64_t count, unsigned width, unsigned height = 1);

// For the headers of these names in kernels_src/gpu. `loose_lanes` is the size of a packet if the
// matrix is not packed.
cuda::Geometry by_rows(const gpu::Matrix& matrix, DType dtype, int loose_lanes = 1);
cuda::Geometry by_rows(const gpu::Matrix& matrix, std::uint64_t threads_in_row);
cuda::Geometry by_sweep(const gpu::Matrix& matrix, int lanes, const gpu::Sweep& sweep);
cuda::Geometry by_tiles(const gpu::Matrix& matrix, DType dtype, int loose_lanes = 1);

void launch_bytes(Framework& framework, const Kernel& kernel, Device device,
                  const cuda::Geometry& geometry, Bytes arguments);

// The variant for the dtype of `like` if there are several, on its device.
template <class Arguments>
void launch(Framework& framework, const KernelFamily& family, const Array& like,
            const cuda::Geometry& geometry, const Arguments& arguments) {
  launch_bytes(framework, family.for_dtype(like.dtype), like.device, geometry, bytes_of(arguments));
}

}  // namespace ds_jit::runtime
