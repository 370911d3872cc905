// The base of unordered_multimap and unordered_multiset. GCC makes room for a whole range before it
// inserts one, which changes the order of the elements, and libc++ does not.
#pragma once

#include <__iterator/distance.h>
#include <ds_jit/extension/like_gcc/hash_table.h>

#include <initializer_list>

namespace ds_jit::extension {

template <class Base>
class MultiContainer : public Base {
  using Hash = typename Base::hasher;
  using Equal = typename Base::key_equal;
  using Allocator = typename Base::allocator_type;
  using List = std::initializer_list<typename Base::value_type>;
  template <class Iterator>
  using IfIterator = typename std::iterator_traits<Iterator>::iterator_category;

 public:
  MultiContainer() = default;
  explicit MultiContainer(size_t buckets, const Hash& hash = Hash(), const Equal& equal = Equal(),
                          const Allocator& allocator = Allocator())
      : Base(buckets, hash, equal, allocator) {}
  MultiContainer(size_t buckets, const Hash& hash, const Allocator& allocator)
      : Base(buckets, hash, allocator) {}
  MultiContainer(size_t buckets, const Allocator& allocator) : Base(buckets, allocator) {}
  explicit MultiContainer(const Allocator& allocator) : Base(allocator) {}
  MultiContainer(Base other, const Allocator& allocator) : Base(std::move(other), allocator) {}

  template <class Iterator, class = IfIterator<Iterator>>
  MultiContainer(Iterator next, Iterator end, size_t buckets = 0, const Hash& hash = Hash(),
                 const Equal& equal = Equal(), const Allocator& allocator = Allocator())
      : Base(std::max(buckets, length_of(next, end)), hash, equal, allocator) {
    Base::insert(next, end);
  }
  template <class Iterator>
  MultiContainer(Iterator next, Iterator end, size_t buckets, const Hash& hash,
                 const Allocator& allocator)
      : MultiContainer(next, end, buckets, hash, Equal(), allocator) {}
  template <class Iterator>
  MultiContainer(Iterator next, Iterator end, size_t buckets, const Allocator& allocator)
      : MultiContainer(next, end, buckets, Hash(), allocator) {}

  MultiContainer(List list, size_t buckets = 0, const Hash& hash = Hash(),
                 const Equal& equal = Equal(), const Allocator& allocator = Allocator())
      : MultiContainer(list.begin(), list.end(), buckets, hash, equal, allocator) {}
  MultiContainer(List list, size_t buckets, const Hash& hash, const Allocator& allocator)
      : MultiContainer(list, buckets, hash, Equal(), allocator) {}
  MultiContainer(List list, size_t buckets, const Allocator& allocator)
      : MultiContainer(list, buckets, Hash(), allocator) {}

  using Base::insert;
  void insert(List list) { insert(list.begin(), list.end()); }
  template <class Iterator>
  void insert(Iterator next, Iterator end) {
    Base::emplace(RoomFor{length_of(next, end)});
    Base::insert(next, end);
  }

 private:
  template <class Iterator>
  static size_t length_of(const Iterator& next, const Iterator& end) {
    if constexpr (std::is_base_of_v<std::forward_iterator_tag, IfIterator<Iterator>>) {
      return std::distance(next, end);
    }
    return next != end;
  }
};

}  // namespace ds_jit::extension
