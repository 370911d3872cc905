// The table of the unordered containers. It has libc++'s buckets, but grows them and places the
// elements as GCC does, so that a loop meets the elements in the order of torch's build.
#pragma once

#include <__utility/as_const.h>
#include <__utility/exception_guard.h>
#include <__utility/exchange.h>
#include <__utility/scope_guard.h>

#include <__hash_table>
#include <__node_handle>

namespace ds_jit::extension {

size_t bucket_count_from(size_t least);

// To emplace one adds no element, and is how a container reaches its table's make_room_for.
struct RoomFor {
  size_t count;
};

// The size up to which GCC does not look at the load. It is zero in a table that was moved from.
struct Room {
  Room() = default;
  Room(const Room&) = default;
  Room(Room&& other) noexcept : size(std::exchange(other.size, 0)) {}
  Room& operator=(Room other) noexcept { return size = other.size, *this; }
  ~Room() = default;

  size_t size = 0;
};

// For these, GCC searches a small table for an equal key instead of hashing.
template <class Hash>
constexpr bool is_slow_hash = std::is_same_v<Hash, std::hash<long double>>;
template <template <class...> class Text, class Letter, class... Rest>
constexpr bool is_slow_hash<std::hash<Text<Letter, std::char_traits<Letter>, Rest...>>> = true;
template <template <class...> class OfAMap, class Key, class Pair, class Hash, class Equal>
constexpr bool is_slow_hash<OfAMap<Key, Pair, Hash, Equal>> = is_slow_hash<Hash>;

template <class Value, class Hash, class Equal, class Allocator>
class HashTable : public std::__hash_table<Value, Hash, Equal, Allocator> {
  using Base = std::__hash_table<Value, Hash, Equal, Allocator>;
  using Link = typename Base::__next_pointer;
  using Node = typename Base::__node_pointer;
  using Position = typename Base::iterator;
  using Hint = typename Base::const_iterator;

 public:
  using Base::Base;

  template <class... Arguments>
  std::pair<Position, bool> __emplace_unique(Arguments&&... arguments) {
    return add_unique([&] { return Base::__emplace_unique(std::forward<Arguments>(arguments)...); },
                      [](const auto& result) { return result.first; });
  }
  template <class Handle, class Result>
  Result __node_handle_insert_unique(Handle&& handle) {
    if (handle.empty()) return {this->end(), false, {}};
    return add_unique(
        [&] {
          return Base::template __node_handle_insert_unique<Handle, Result>(
              std::forward<Handle>(handle));
        },
        [](const Result& result) { return result.position; });
  }
  template <class Handle>
  Position __node_handle_insert_unique(Hint hint, Handle&& handle) {
    if (handle.empty()) return this->end();
    return add_unique(
        [&] { return Base::__node_handle_insert_unique(hint, std::forward<Handle>(handle)); },
        [](Position result) { return result; });
  }

  Position __emplace_multi(RoomFor more) {
    make_room_for(more.count, false);
    return this->end();
  }
  template <class... Arguments>
  Position __emplace_multi(Arguments&&... arguments) {
    return __emplace_hint_multi(this->end(), std::forward<Arguments>(arguments)...);
  }
  template <class... Arguments>
  Position __emplace_hint_multi(Hint hint, Arguments&&... arguments) {
    constexpr size_t kSmall = 20;
    auto node = this->__construct_node(std::forward<Arguments>(arguments)...);
    const auto& value = node->__get_value();
    if (is_slow_hash<Hash> && std::as_const(*this).size() <= kSmall && !is_at(hint, value)) {
      hint = this->find(value);
    }
    return add_multi(hint, std::move(node));
  }
  template <class Handle>
  Position __node_handle_insert_multi(Handle&& handle) {
    return __node_handle_insert_multi(this->end(), std::forward<Handle>(handle));
  }
  template <class Handle>
  Position __node_handle_insert_multi(Hint hint, Handle&& handle) {
    if (handle.empty()) return this->end();
    make_room_for(1, false);
    const auto insert = [&] {
      return Base::__node_handle_insert_multi(std::forward<Handle>(handle));
    };
    return add_multi(hint, this->remove(without_growing(insert)));
  }

  template <class Table>
  void __node_handle_merge_unique(Table& source) {
    size_t expected = std::as_const(source).size();
    for (auto next = source.begin(); next != source.end();) {
      const auto each = next++;
      if (this->find(*each) != this->end()) {
        expected -= expected > 1;
        continue;
      }
      make_room_for(std::exchange(expected, 1), true);
      auto node = source.remove(each);
      without_growing([&] { return this->__node_insert_unique(node.get()); });
      node.release();
    }
  }
  template <class Table>
  void __node_handle_merge_multi(Table& source) {
    if (static_cast<void*>(&source) == this) return;
    __reserve_multi(this->size() + std::as_const(source).size());
    for (Hint hint = this->end(); source.begin() != source.end();) {
      auto node = source.remove(source.begin());
      node->__hash_ = this->hash_function()(node->__get_value());
      hint = add_multi(hint, std::move(node));
    }
  }

  template <class Iterator>
  void __assign_unique(Iterator next, Iterator end) {
    for (clear_for(end - next); next != end; ++next) __emplace_unique(*next);
  }
  template <class Iterator>
  void __assign_multi(Iterator next, Iterator end) {
    clear_for(end - next);
    for (make_room_for(end - next, false); next != end; ++next) __emplace_multi(*next);
  }

  using Base::max_load_factor;
  void max_load_factor(float limit) {
    Base::max_load_factor() = limit;
    room_.size = 0;
  }

  void swap(HashTable& other) noexcept(std::is_nothrow_swappable_v<Base>) {
    Base::swap(other);
    std::swap(room_.size, other.room_.size);
  }

  // The constructors call these too, with zero if they need no buckets.
  void __rehash_unique(size_t least) {
    if (least + this->bucket_count() > 0) rehash(least, true);
  }
  void __rehash_multi(size_t least) {
    if (least + this->bucket_count() > 0) rehash(least, false);
  }
  void __reserve_unique(size_t count) { rehash(buckets_for(count), true); }
  void __reserve_multi(size_t count) { rehash(buckets_for(count), false); }

 private:
  static auto& value_at(Link link) { return link->__upcast()->__get_value(); }
  Link first_link() { return this->__first_node_.__ptr(); }
  size_t bucket_of(Link link) const { return link->__hash() % this->bucket_count(); }
  double load_limit() const { return this->max_load_factor(); }
  size_t buckets_for(size_t count) const { return __builtin_ceil(count / load_limit()); }

  bool is_at(Hint hint, const typename Base::value_type& value) {
    return hint != this->end() && this->key_eq()(*hint, value);
  }

  // By its address, since a key may have equals, or be a NaN and have none.
  Position position_of(const typename Base::value_type& element) {
    struct Made : Position {
      explicit Made(Link link) : Position(link) {}
    };
    Link link = this->__bucket_list_[this->bucket(element)]->__next_;
    while (&value_at(link) != &element) link = link->__next_;
    return Made(link);
  }

  // Only a key that is new makes the table grow, and it is placed afterwards.
  template <class Insert, class PositionIn>
  auto add_unique(const Insert& insert, const PositionIn& position_in) {
    if (this->bucket_count() == 0) make_room_for(1, true);
    const size_t before = this->size();
    auto result = without_growing(insert);
    if (this->size() > before && this->size() > room_.size) {
      auto node = this->remove(position_of(*position_in(result)));
      make_room_for(1, true);
      this->__node_insert_unique_perform(node.release());
    }
    return result;
  }

  template <class Insert>
  auto without_growing(const Insert& insert) {
    const float limit = std::exchange(this->max_load_factor(), __FLT_MAX__);
    const auto restore = std::__make_scope_guard([&] { this->max_load_factor() = limit; });
    return insert();
  }

  Position add_multi(Hint hint, typename Base::__node_holder node) {
    make_room_for(1, false);
    const auto& value = node->__get_value();
    const bool follows_hint = is_at(hint, value);
    const auto is_the_place = [&](Link link) {
      if (follows_hint) return link != first_link() && &value_at(link) == &*hint;
      return link->__next_ && this->key_eq()(value_at(link->__next_), value);
    };
    const size_t bucket = bucket_of(node.get());
    Link link = this->__bucket_list_[bucket];
    while (link && !is_the_place(link)) {
      link = link->__next_ && bucket_of(link->__next_) == bucket ? link->__next_ : nullptr;
    }
    insert_after(link, node.release());
    return position_of(value);
  }

  void clear_for(size_t count) {
    this->clear();
    const size_t needed = buckets_for(count);
    if (needed > std::max<size_t>(this->bucket_count(), 1)) rehash(needed, true);
  }

  // With no link, at the start of the node's bucket.
  void insert_after(Link link, Node node) {
    link ? this->__node_insert_multi_perform(node, link) : this->__node_insert_unique_perform(node);
  }

  void make_room_for(size_t more, bool is_unique) {
    constexpr size_t kFirstRoom = 11;
    const size_t count = this->size() + more, buckets = this->bucket_count();
    if (more == 0 || (count <= room_.size && buckets > 0)) return;
    const auto least =
        static_cast<size_t>(std::max(count, room_.size == 0 ? kFirstRoom : 0) / load_limit());
    if (least >= buckets) rehash(std::max(least + 1, 2 * buckets), is_unique);
    room_.size = this->bucket_count() * load_limit();
  }

  void rehash(size_t least, bool is_unique) {
    const size_t count = bucket_count_from(std::max(least, buckets_for(this->size() + 1)));
    if (count == this->bucket_count()) return;

    Link next = std::exchange(first_link()->__next_, nullptr);
    auto undo = std::__make_exception_guard([&] { first_link()->__next_ = next; });
    this->template __do_rehash<true>(count);
    undo.__complete();
    room_.size = count * load_limit();
    this->size() = 0;
    for (Link previous = nullptr; next;) {
      const Link link = std::exchange(next, next->__next_);
      const bool stays_behind = !is_unique && previous && bucket_of(previous) == bucket_of(link);
      insert_after(stays_behind ? previous : nullptr, link->__upcast());
      previous = link;
    }
  }

  Room room_;
};

}  // namespace ds_jit::extension
