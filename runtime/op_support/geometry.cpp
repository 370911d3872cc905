#include "runtime/op_support/geometry.h"

#include <bit>
#include <limits>

#include "runtime/op_support/operands.h"

namespace ds_jit::runtime {
namespace {

std::uint64_t packets_in_row(const gpu::Matrix& matrix, DType dtype, int loose_lanes) {
  return ceil_divide(matrix.columns, matrix.packed ? lanes_of(dtype) : loose_lanes);
}

unsigned threads_for(std::uint64_t packets, std::uint64_t most) {
  return static_cast<unsigned>(std::min(std::bit_ceil(packets), most));
}

}  // namespace

bool are_aligned(std::initializer_list<const void*> addresses) {
  return std::ranges::all_of(addresses, [](const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) % gpu::kPacketBytes == 0;
  });
}

gpu::Matrix matrix_of(std::int64_t rows, std::int64_t columns, DType dtype,
                      std::initializer_list<const void*> addresses) {
  return {.rows = columns == 0 ? 0 : rows,
          .columns = require_between(columns, "the size of a row or group", 0),
          .packed = columns % lanes_of(dtype) == 0 && are_aligned(addresses),
          .inverse_columns = ~0ULL / std::max<std::int64_t>(columns, 1)};
}

cuda::Geometry in_blocks(std::int64_t count, unsigned width, unsigned height) {
  const int blocks = require_between(count, "the number of GPU blocks that this size needs", 0,
                                     std::numeric_limits<int>::max());
  return {.grid = {static_cast<unsigned>(blocks), 1, 1}, .block = {width, height, 1}};
}

cuda::Geometry by_rows(const gpu::Matrix& matrix, DType dtype, int loose_lanes) {
  constexpr std::uint64_t kPacketsInSector = 2;  // What memory delivers at once.
  const std::uint64_t packets = packets_in_row(matrix, dtype, loose_lanes);
  const std::uint64_t threads = (packets + gpu::kPacketsInFlight - 1) / gpu::kPacketsInFlight;
  return by_rows(matrix, std::max(threads, std::min(packets, kPacketsInSector)));
}

cuda::Geometry by_rows(const gpu::Matrix& matrix, std::uint64_t threads_in_row) {
  constexpr unsigned kFewestThreads = 128;
  const unsigned width = threads_for(threads_in_row, gpu::kMaxRowThreads);
  const unsigned height = std::max(kFewestThreads / width, 1U);
  return in_blocks(ceil_divide(matrix.rows, height), width, height);
}

cuda::Geometry by_sweep(const gpu::Matrix& matrix, int lanes, const gpu::Sweep& sweep) {
  const std::int64_t values_in_block = std::int64_t{sweep.threads} * sweep.packets * lanes;
  return in_blocks(ceil_divide(matrix.rows * matrix.columns, values_in_block), sweep.threads);
}

cuda::Geometry by_tiles(const gpu::Matrix& matrix, DType dtype, int loose_lanes) {
  const std::uint64_t packets = packets_in_row(matrix, dtype, loose_lanes);
  const unsigned width = threads_for(packets, gpu::kTileThreads / 2);
  const unsigned height = gpu::kTileThreads / width;
  const std::int64_t across = ceil_divide(static_cast<std::int64_t>(packets), width);
  const std::int64_t down = ceil_divide(matrix.rows, std::int64_t{height} * gpu::kPacketsInFlight);
  return in_blocks(across * down, width, height);
}

cuda::Geometry by_words(std::int64_t count) {
  return in_blocks(ceil_divide(count, gpu::kWordThreads), gpu::kWordThreads);
}

}  // namespace ds_jit::runtime
