// A view of an ArrayRef's items or of a List's.
#pragma once

#include <ATen/core/List.h>

namespace c10 {

template <class Item>
class IListRef : public ArrayRef<Item> {
 public:
  using ArrayRef<Item>::ArrayRef;
  IListRef(ArrayRef<Item> items) : ArrayRef<Item>(items) {}
  IListRef(const List<Item>& items)
      : ArrayRef<Item>(items.empty() ? nullptr : &*items.begin(), items.size()) {}

  ArrayRef<Item> materialize() const { return *this; }
};

}  // namespace c10

namespace at {
class Tensor;
using MaterializedITensorListRef = c10::ArrayRef<Tensor>;
}  // namespace at
