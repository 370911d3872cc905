#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels_src/optimizers/tensor_table.h"
#include "runtime/kernel.h"

// What the optimizers share: lists of tensors that are updated in step, in few launches.
namespace ds_jit::runtime {

// One role (gradients, weights, a moment) across all parameters.
struct Column {
  std::string_view name;  // For error messages.
  std::span<const Tensor> tensors;
  bool written = true;
};

class Rows {
 public:
  // Throws TypeError or ValueError unless each column has one dtype, all tensors have one device,
  // and each row's tensors line up element by element without overlapping.
  explicit Rows(std::vector<Column> columns);

  [[nodiscard]] bool empty() const { return columns_[0].tensors.empty(); }
  [[nodiscard]] Device device() const { return columns_[0].tensors[0].device; }
  [[nodiscard]] DType dtype(size_t column) const { return columns_[column].tensors[0].dtype; }

  void require_same_dtype(size_t column, size_t model_column) const;

  // Runs a kernel that takes a TensorTable and `step` over every row.
  template <int Columns>
  void launch(Host& host, const Kernel& kernel, Bytes step) const;

 private:
  [[nodiscard]] std::string name_of(size_t column, size_t row) const;
  void check_tensor(size_t column, size_t row) const;
  void begin_launches(Host& host, const Kernel& kernel) const;
  void launch_table(Host& host, const Kernel& kernel, Bytes table, Bytes step, int tiles,
                    std::int64_t elements) const;

  std::vector<Column> columns_;
};

template <int Columns>
void Rows::launch(Host& host, const Kernel& kernel, Bytes step) const {
  using Table = optimizers::TensorTable<Columns>;
  begin_launches(host, kernel);

  Table table{};
  std::int64_t tiles = 0;
  std::int64_t elements = 0;
  const auto flush = [&] {
    if (tiles > 0)
      launch_table(host, kernel, bytes_of(table), step, static_cast<int>(tiles), elements);
    table.rows = 0;
    tiles = elements = 0;
  };
  for (size_t row = 0; row < columns_[0].tensors.size(); ++row) {
    const std::int64_t length = columns_[0].tensors[row].length;
    if (length == 0) continue;
    const std::int64_t row_tiles = ((length - 1) / optimizers::kTileElements) + 1;
    if (table.rows == Table::kCapacity || tiles + row_tiles > std::numeric_limits<int>::max())
      flush();
    for (int column = 0; column < Columns; ++column) {
      table.data[table.rows][column] = columns_[column].tensors[row].data;
    }
    table.lengths[table.rows] = length;
    table.first_tile[table.rows++] = static_cast<int>(tiles);
    tiles += row_tiles;
    elements += length;
  }
  flush();
}

}  // namespace ds_jit::runtime
