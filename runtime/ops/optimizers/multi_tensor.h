// Validates the lists of tensors that an optimizer updates together, and packs them into tables for
// a few launches. Each row is one parameter.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels_src/ops/optimizers/tensor_table.h"
#include "runtime/launch/kernel.h"

namespace ds_jit::runtime {

// One role (gradients, weights, a moment) across all parameters.
struct Column {
  std::string_view name;  // For error messages.
  std::span<const Tensor> tensors;
  bool written = true;
};

class Rows {
 public:
  // What error messages call a column's tensor in a row. By default, "params[3]".
  using Naming = std::function<std::string(std::string_view column, size_t row)>;

  // Throws TypeError or ValueError unless each column has one dtype, all tensors have one device,
  // and each row's tensors line up element by element.
  Rows(std::vector<Column> columns, Naming naming);

  [[nodiscard]] bool empty() const { return first().empty(); }
  [[nodiscard]] std::span<const Tensor> first() const { return columns_[0].tensors; }
  [[nodiscard]] size_t columns() const { return columns_.size(); }
  [[nodiscard]] Device device() const { return first()[0].device; }
  [[nodiscard]] DType dtype(size_t column) const { return columns_[column].tensors[0].dtype; }
  [[nodiscard]] std::string_view name(size_t column) const { return columns_[column].name; }

  void require_same_dtype(size_t column, size_t model_column) const;
  // Throws ValueError if a tensor that is written shares memory with another, in any row.
  void require_disjoint() const;
  void mark_written(Host& host) const;

  // Returns the total number of pieces, if each row is cut into pieces of piece_length(its length)
  // elements.
  template <class PieceLength>
  [[nodiscard]] std::int64_t pieces(const PieceLength& piece_length) const {
    std::int64_t count = 0;
    for (const Tensor& tensor : first()) {
      if (tensor.length > 0)
        count += optimizers::pieces_in(tensor.length, piece_length(tensor.length));
    }
    return count;
  }

  // Packs all non-empty rows into tables, and calls use(table, its number of elements) for each.
  // `counters` and `numbers` are empty, or have an entry for each row.
  template <int Columns, class PieceLength, class Use>
  void for_each_table(std::span<float* const> counters, std::span<const std::uint32_t> numbers,
                      const PieceLength& piece_length, const Use& use) const;

 private:
  [[nodiscard]] std::string name_of(size_t column, size_t row) const;
  void check_tensor(size_t column, size_t row) const;

  std::vector<Column> columns_;
  Naming naming_;
};

template <int Columns, class PieceLength, class Use>
void Rows::for_each_table(std::span<float* const> counters, std::span<const std::uint32_t> numbers,
                          const PieceLength& piece_length, const Use& use) const {
  using Table = optimizers::TensorTable<Columns>;
  Table table{};
  std::int64_t elements = 0;
  const auto flush = [&](bool has_next) {
    table.has_next = has_next;
    if (table.rows > 0) use(table, std::exchange(elements, 0));
    table.rows = 0;
  };
  for (size_t row = 0; row < first().size(); ++row) {
    const std::int64_t length = first()[row].length;
    if (length == 0) continue;
    const std::int64_t count = optimizers::pieces_in(length, piece_length(length));
    const bool too_many = table.first_index[table.rows] + count > std::numeric_limits<int>::max();
    if (table.rows == Table::kCapacity || too_many) flush(true);

    const int place = table.rows++;
    for (size_t column = 0; column < columns_.size(); ++column) {
      table.data[place][column] = columns_[column].tensors[row].data;
    }
    table.counters[place] = counters.empty() ? nullptr : counters[row];
    table.extents[place] = {static_cast<std::uint64_t>(length), numbers.empty() ? 0 : numbers[row]};
    table.first_index[place + 1] = static_cast<int>(table.first_index[place] + count);
    elements += length;
  }
  flush(false);
}

}  // namespace ds_jit::runtime
