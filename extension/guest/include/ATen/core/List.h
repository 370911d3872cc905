// c10::List, whose copies share their items.
#pragma once

#include <c10/util/ArrayRef.h>

#include <memory>
#include <vector>

namespace c10 {

template <class Item>
class List {
 public:
  using value_type = Item;
  using size_type = size_t;
  using iterator = typename std::vector<Item>::iterator;
  using const_iterator = iterator;

  List() = default;
  List(std::initializer_list<Item> items) { items_->assign(items); }
  explicit List(ArrayRef<Item> items) { items_->assign(items.begin(), items.end()); }
  List(const List&) = default;  // There is no move, which would leave a list without a vector.
  List& operator=(const List&) = default;
  ~List() = default;

  Item get(size_t index) const { return items_->at(index); }
  void set(size_t index, Item item) const { items_->at(index) = std::move(item); }
  decltype(auto) operator[](size_t index) const { return items_->at(index); }
  iterator begin() const { return items_->begin(); }
  iterator end() const { return items_->end(); }
  size_t size() const { return items_->size(); }
  bool empty() const { return items_->empty(); }
  std::vector<Item> vec() const { return *items_; }

  void reserve(size_t count) const { items_->reserve(count); }
  void resize(size_t count, const Item& item = {}) const { items_->resize(count, item); }
  void clear() const { items_->clear(); }
  void pop_back() const { items_->pop_back(); }
  void push_back(Item item) const { items_->push_back(std::move(item)); }
  template <class... Arguments>
  void emplace_back(Arguments&&... arguments) const {
    items_->emplace_back(std::forward<Arguments>(arguments)...);
  }

  List copy() const {
    List other;
    *other.items_ = *items_;
    return other;
  }
  bool is(const List& other) const { return items_ == other.items_; }
  friend bool operator==(const List& a, const List& b) { return *a.items_ == *b.items_; }
  friend bool operator!=(const List& a, const List& b) { return !(a == b); }

 private:
  std::shared_ptr<std::vector<Item>> items_ = std::make_shared<std::vector<Item>>();
};

}  // namespace c10

namespace torch {
template <class Item>
using List = c10::List<Item>;
}
