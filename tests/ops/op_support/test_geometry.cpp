// How matrices are divided among blocks, at sizes up to those that no test could allocate.

#include "runtime/op_support/geometry.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime {
namespace {

TEST_CASE("each division reaches every element, with no idle block") {
  constexpr gpu::Sweep kSweep{512, 2};
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    for (const std::int64_t rows : {1, 3, 4, 5, 127, 128, 129, 1024, 1025, 1 << 20}) {
      for (const int columns : {1, 3, 4, 7, 8, 9, 127, 128, 129, 1016, 1024, 1032, 16384, 16392}) {
        INFO(rows, " by ", columns, " of ", testing::name_of(dtype));
        const gpu::Matrix matrix = matrix_of(rows, columns, dtype, {});
        CHECK(matrix.packed == (columns * traits_of(dtype).size % 16 == 0));
        testing::check_covers_rows(by_rows(matrix, dtype), rows);
        testing::check_covers_tiles(by_tiles(matrix, dtype), matrix, dtype);
        testing::check_covers(by_sweep(matrix, 8, kSweep).grid[0], 8192, rows * columns);
        testing::check_covers(by_words(rows * columns).grid[0], gpu::kWordThreads, rows * columns);
      }
    }
  }
}

TEST_CASE("an empty matrix gets no blocks") {
  for (const Extents& shape : {Extents{0, 8}, {8, 0}, {0, 0}}) {
    const gpu::Matrix matrix = matrix_of(shape[0], shape[1], DType::kFloat32, {});
    CHECK(by_rows(matrix, DType::kFloat32).grid[0] == 0);
    CHECK(by_tiles(matrix, DType::kFloat32).grid[0] == 0);
    CHECK(by_sweep(matrix, 4, {128, 1}).grid[0] == 0);
  }
}

TEST_CASE("sizes beyond CUDA's limits are refused") {
  constexpr std::int64_t kMostBlocks = (std::int64_t{1} << 31) - 1;
  CHECK(by_words(kMostBlocks * gpu::kWordThreads).grid[0] == kMostBlocks);
  CHECK_THROWS_WITH_AS(by_words((kMostBlocks * gpu::kWordThreads) + 1),
                       doctest::Contains("the number of GPU blocks"), ValueError);
  CHECK_THROWS_WITH_AS(matrix_of(1, (1 << 30) + 1, DType::kFloat32, {}),
                       doctest::Contains("the size of a row"), ValueError);
}

}  // namespace
}  // namespace ds_jit::runtime
