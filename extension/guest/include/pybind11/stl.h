// Converts the standard containers, optionals and variants, by copying.
#pragma once

#include <pybind11/pybind11.h>

#include <deque>
#include <iosfwd>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <variant>

namespace pybind11 {
namespace detail {

// Each gives a tuple of the items, or null if the object cannot stand for such a container.
object items_for_list(handle source, bool convert);
object items_for_set(handle source, bool convert);
object items_for_map(handle source, bool convert);  // The items are pairs.

// An item of a temporary container may be moved.
template <class Container, class Item>
decltype(auto) forward_like(Item&& item) {
  using Bare = std::remove_reference_t<Item>;
  return static_cast<std::conditional_t<std::is_lvalue_reference_v<Container>, Bare&, Bare&&>>(
      item);
}

template <class Container, class = void>
inline constexpr bool can_reserve = false;
template <class Container>
inline constexpr bool
    can_reserve<Container, std::void_t<decltype(std::declval<Container&>().reserve(0))>> = true;

// Gives `take` each of the items, once it is converted.
template <class Item, class Take>
bool load_each(handle items, bool convert, const Take& take) {
  for (ssize_t index = 0, size = PyTuple_Size(items.ptr()); index < size; ++index) {
    make_caster<Item> caster;
    if (!caster.load(PyTuple_GetItem(items.ptr(), index), convert)) return false;
    take(cast_op<Item&&>(std::move(caster)));
  }
  return true;
}

template <class Item, class Given>
handle list_of(Given&& items, return_value_policy policy, handle parent) {
  list all(items.size());
  ssize_t index = 0;
  for (auto&& item : items) {
    const handle made = make_caster<Item>::cast(detail::forward_like<Given>(item), policy, parent);
    if (!made) return {};
    PyList_SetItem(all.ptr(), index++, made.ptr());
  }
  return all.release();
}

template <class Given>
using if_no_pointer = std::enable_if_t<!std::is_pointer_v<std::decay_t<Given>>, int>;

template <class List, class Item>
struct list_caster {
  PYBIND11_TYPE_CASTER(List, descr("list[") + make_caster<Item>::name + "]");

  bool load(handle source, bool convert) {
    items_ = items_for_list(source, convert);
    if (!items_) return false;
    value.clear();
    if constexpr (can_reserve<List>) value.reserve(PyTuple_Size(items_.ptr()));
    return detail::load_each<Item>(
        items_, convert, [&](auto&& item) { value.push_back(std::forward<decltype(item)>(item)); });
  }

  template <class Given, if_no_pointer<Given> = 0>
  static handle cast(Given&& items, return_value_policy policy, handle parent) {
    return detail::list_of<Item>(std::forward<Given>(items), policy, parent);
  }

 private:
  object items_;  // The value may point into them.
};

template <class Array, class Item, bool IsResizable, size_t Size = 0>
struct array_caster {
  PYBIND11_TYPE_CASTER(Array, descr("list[") + make_caster<Item>::name + "]");

  bool load(handle source, bool convert) {
    items_ = items_for_list(source, convert);
    if (!items_) return false;
    if constexpr (IsResizable) value.resize(len(items_));
    size_t index = 0;
    const auto take = [&](auto&& item) { value[index++] = std::forward<decltype(item)>(item); };
    return len(items_) == value.size() && detail::load_each<Item>(items_, convert, take);
  }

  template <class Given, if_no_pointer<Given> = 0>
  static handle cast(Given&& items, return_value_policy policy, handle parent) {
    return detail::list_of<Item>(std::forward<Given>(items), policy, parent);
  }

 private:
  object items_;
};

template <class Set, class Key>
struct set_caster {
  PYBIND11_TYPE_CASTER(Set, descr("set[") + make_caster<Key>::name + "]");

  bool load(handle source, bool convert) {
    items_ = items_for_set(source, convert);
    value.clear();
    const auto take = [&](auto&& key) { value.insert(std::forward<decltype(key)>(key)); };
    return items_ && detail::load_each<Key>(items_, convert, take);
  }

  template <class Given, if_no_pointer<Given> = 0>
  static handle cast(Given&& keys, return_value_policy policy, handle parent) {
    const auto all =
        reinterpret_steal<object>(detail::list_of<Key>(std::forward<Given>(keys), policy, parent));
    return all ? PySet_New(all.ptr()) : nullptr;
  }

 private:
  object items_;
};

template <class Map, class Key, class Value>
struct map_caster {
  PYBIND11_TYPE_CASTER(Map, descr("dict[") +
                                concat(make_caster<Key>::name, make_caster<Value>::name) + "]");

  bool load(handle source, bool convert) {
    items_ = items_for_map(source, convert);
    value.clear();
    const auto take = [&](std::pair<Key, Value>&& item) {
      value.emplace(std::move(item.first), std::move(item.second));
    };
    return items_ && detail::load_each<std::pair<Key, Value>>(items_, convert, take);
  }

  template <class Given, if_no_pointer<Given> = 0>
  static handle cast(Given&& items, return_value_policy policy, handle parent) {
    const auto pairs = reinterpret_steal<object>(
        detail::list_of<std::pair<const Key, Value>>(std::forward<Given>(items), policy, parent));
    return pairs ? to_dict(pairs.ptr()) : nullptr;
  }

 private:
  object items_;
};

template <class Optional, class Value = typename Optional::value_type>
struct optional_caster {
  PYBIND11_TYPE_CASTER(Optional, make_caster<Value>::name + " | None");

  bool load(handle source, bool convert) {
    if (source.is_none()) return true;
    if (!source || !inner_.load(source, convert)) return false;
    value.emplace(cast_op<Value&&>(std::move(inner_)));
    return true;
  }

  template <class Given, if_no_pointer<Given> = 0>
  static handle cast(Given&& optional, return_value_policy policy, handle parent) {
    if (!optional) return none().release();
    return make_caster<Value>::cast(*std::forward<Given>(optional), policy, parent);
  }

 private:
  make_caster<Value> inner_;  // The value may point into it.
};

template <class Variant>
struct variant_caster;
template <template <class...> class Variant, class First, class... Others>
struct variant_caster<Variant<First, Others...>> {
  using Type = Variant<First, Others...>;
  PYBIND11_TYPE_CASTER(Type, (make_caster<First>::name + ... +
                              (descr(" | ") + make_caster<Others>::name)));

  // An alternative that fits exactly comes before one that needs a conversion.
  bool load(handle source, bool convert) {
    return (convert && load(source, false)) || load_as<First>(source, convert) ||
           (load_as<Others>(source, convert) || ...);
  }

  template <class Given, if_no_pointer<Given> = 0>
  static handle cast(Given&& variant, return_value_policy policy, handle parent) {
    const auto cast_one = [&](auto&& held) -> handle {
      return make_caster<decltype(held)>::cast(std::forward<decltype(held)>(held), policy, parent);
    };
    return visit(cast_one, std::forward<Given>(variant));
  }

 private:
  template <class Alternative>
  bool load_as(handle source, bool convert) {
    make_caster<Alternative> caster;
    return caster.load(source, convert) && (value = cast_op<Alternative>(std::move(caster)), true);
  }
};

template <class Item, class Allocator>
class type_caster<std::vector<Item, Allocator>>
    : public list_caster<std::vector<Item, Allocator>, Item> {};
template <class Item, class Allocator>
class type_caster<std::deque<Item, Allocator>>
    : public list_caster<std::deque<Item, Allocator>, Item> {};
template <class Item, class Allocator>
class type_caster<std::list<Item, Allocator>>
    : public list_caster<std::list<Item, Allocator>, Item> {};
template <class Item, size_t Size>
class type_caster<std::array<Item, Size>>
    : public array_caster<std::array<Item, Size>, Item, false, Size> {};
template <class Item>
class type_caster<std::valarray<Item>> : public array_caster<std::valarray<Item>, Item, true> {};
template <class Key, class Less, class Allocator>
class type_caster<std::set<Key, Less, Allocator>>
    : public set_caster<std::set<Key, Less, Allocator>, Key> {};
template <class Key, class Hash, class Equal, class Allocator>
class type_caster<std::unordered_set<Key, Hash, Equal, Allocator>>
    : public set_caster<std::unordered_set<Key, Hash, Equal, Allocator>, Key> {};
template <class Key, class Value, class Less, class Allocator>
class type_caster<std::map<Key, Value, Less, Allocator>>
    : public map_caster<std::map<Key, Value, Less, Allocator>, Key, Value> {};
template <class Key, class Value, class Hash, class Equal, class Allocator>
class type_caster<std::unordered_map<Key, Value, Hash, Equal, Allocator>>
    : public map_caster<std::unordered_map<Key, Value, Hash, Equal, Allocator>, Key, Value> {};
template <class Value>
class type_caster<std::optional<Value>> : public optional_caster<std::optional<Value>> {};
template <class... Alternatives>
class type_caster<std::variant<Alternatives...>>
    : public variant_caster<std::variant<Alternatives...>> {};
template <>
class type_caster<std::nullopt_t> : public void_caster<std::nullopt_t> {};
template <>
class type_caster<std::monostate> : public void_caster<std::monostate> {};

}  // namespace detail

std::ostream& operator<<(std::ostream& stream, const handle& value);

}  // namespace pybind11
