// Computes grid and block sizes for ds_jit's own GPU kernels, and launches those that take one
// struct.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "base/arithmetic.h"
#include "kernels_src/common/shapes.h"
#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime {

inline int lanes_of(DType dtype) { return gpu::kPacketBytes / traits_of(dtype).size; }

bool are_aligned(std::initializer_list<const void*> addresses);

// Describes a matrix of this dtype. The operands' addresses decide whether it can be accessed in
// aligned packets. Throws ValueError if it is too wide.
gpu::Matrix matrix_of(std::int64_t rows, std::int64_t columns, DType dtype,
                      std::initializer_list<const void*> addresses);

// Throws ValueError if a GPU cannot have so many blocks.
cuda::Geometry in_blocks(std::int64_t count, unsigned width, unsigned height = 1);

// These give the geometry for kernels that use rows.h, sweep.h, tiles.h and words.h in
// kernels_src/common. `loose_lanes` is the number of elements in a packet if the matrix is not
// `packed`.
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
