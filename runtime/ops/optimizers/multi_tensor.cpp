#include "runtime/ops/optimizers/multi_tensor.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "runtime/ops/optimizers/memory_claims.h"

namespace ds_jit::runtime {

Rows::Rows(std::vector<Column> columns, Naming naming)
    : columns_(std::move(columns)), naming_(std::move(naming)) {
  const Column& first = columns_[0];
  for (const Column& column : columns_) {
    if (column.tensors.size() != first.tensors.size()) {
      fail<ValueError>("{} has {} tensors and {} has {}; give one of each for every parameter",
                       column.name, column.tensors.size(), first.name, first.tensors.size());
    }
  }
  for (size_t row = 0; row < first.tensors.size(); ++row) {
    for (size_t column = 0; column < columns_.size(); ++column) check_tensor(column, row);
  }
}

std::string Rows::name_of(size_t column, size_t row) const {
  const auto& [name, tensors, written] = columns_[column];
  if (naming_) return naming_(name, row);
  return tensors.size() == 1 ? std::string(name) : format_text("{}[{}]", name, row);
}

void Rows::check_tensor(size_t column, size_t row) const {
  const Tensor& tensor = columns_[column].tensors[row];
  const Tensor& model = columns_[0].tensors[row];
  if (tensor.device != device()) {
    fail<ValueError>("{} is on {} and {} is on {}; move them to one device", name_of(column, row),
                     tensor.device.name(), name_of(0, 0), device().name());
  }
  if (tensor.dtype != dtype(column)) {
    fail<TypeError>("{} is {} and {} is {}; give them the same dtype", name_of(column, row),
                    traits_of(tensor.dtype).name, name_of(column, 0),
                    traits_of(dtype(column)).name);
  }
  if (tensor.length != model.length) {
    fail<ValueError>("{} has {} elements and {} has {}; give them the same shape",
                     name_of(column, row), tensor.length, name_of(0, row), model.length);
  }
  if (!tensor.layout.dense) {
    fail<ValueError>("{} has gaps or overlaps in memory; use a contiguous tensor instead",
                     name_of(column, row));
  }
  if (tensor.layout.order != model.layout.order) {
    fail<ValueError>(
        "{} and {} have different memory layouts; make both contiguous, or both "
        "channels-last",
        name_of(column, row), name_of(0, row));
  }
}

void Rows::require_disjoint() const {
  using enum MemoryClaims::Access;
  MemoryClaims claims(first().size(), first().size() * columns());
  for (size_t row = 0; row < first().size(); ++row) {
    for (size_t column = 0; column < columns(); ++column) {
      const auto& [name, tensors, written] = columns_[column];
      claims.add((row * columns()) + column, written ? kWrite : kRead, tensors[row]);
    }
  }
  MemoryClaims::Order order;
  const MemoryClaims::Conflicts conflicts = claims.conflicts(order);
  if (conflicts.empty()) return;
  const auto [earlier, later] = std::minmax(conflicts[0].first, conflicts[0].second);
  fail<ValueError>("{} and {} share memory; give each its own tensor, and list it once",
                   name_of(later % columns(), later / columns()),
                   name_of(earlier % columns(), earlier / columns()));
}

void Rows::require_same_dtype(size_t column, size_t model_column) const {
  if (dtype(column) == dtype(model_column)) return;
  fail<TypeError>("{} is {} and {} is {}; give them the same dtype", name_of(column, 0),
                  traits_of(dtype(column)).name, name_of(model_column, 0),
                  traits_of(dtype(model_column)).name);
}

void Rows::mark_written(Host& host) const {
  std::vector<void*> owners;
  owners.reserve(first().size() * columns());
  for (const Column& column : columns_) {
    if (!column.written) continue;
    for (const Tensor& tensor : column.tensors) owners.push_back(tensor.owner);
  }
  host.mark_written(owners);
}

}  // namespace ds_jit::runtime
