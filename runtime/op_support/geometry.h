#pragma once

#include <cstdint>
#include <initializer_list>

#include "base/arithmetic.h"
#include "kernels_src/common/shapes.h"
#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"

// Launches the shipped GPU kernels that take one struct.
namespace ds_jit::runtime {

inline int lanes_of(DType dtype) { return gpu::kPacketBytes / traits_of(dtype).size; }

bool are_aligned(std::initializer_list<const void*> addresses);

// A matrix of this dtype, with the addresses of its operands. Throws ValueError if it is too wide.
gpu::Matrix matrix_of(std::int64_t rows, std::int64_t columns, DType dtype,
                      std::initializer_list<const void*> addresses);

// Throws ValueError if a GPU cannot have so many blocks.
cuda::Geometry in_blocks(std::int64_t count, unsigned width, unsigned height = 1);

// For the headers of these names in kernels_src/common. `loose_lanes` is the size of a packet if
// the matrix is not packed.
cuda::Geometry by_rows(const gpu::Matrix& matrix, DType dtype, int loose_lanes = 1);
cuda::Geometry by_rows(const gpu::Matrix& matrix, std::uint64_t threads_in_row);
cuda::Geometry by_sweep(const gpu::Matrix& matrix, int lanes, const gpu::Sweep& sweep);
cuda::Geometry by_tiles(const gpu::Matrix& matrix, DType dtype, int loose_lanes = 1);
cuda::Geometry by_words(std::int64_t count);

template <class Arguments>
void launch(Host& host, const Kernel& kernel, Device device, const cuda::Geometry& geometry,
            const Arguments& arguments) {
  const Argument argument = bytes_of(arguments);
  kernel.launch(host, Grid{.geometry = geometry, .device = device}, {&argument, 1});
}

// Launches the variant for the dtype of `like`, on its device.
template <class Arguments>
void launch(Host& host, const ShippedKernel& kernel, const Array& like,
            const cuda::Geometry& geometry, const Arguments& arguments) {
  launch(host, kernel.on(like.device, {like.dtype}), like.device, geometry, arguments);
}

}  // namespace ds_jit::runtime
