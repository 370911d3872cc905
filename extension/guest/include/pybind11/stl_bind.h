// Binds a vector or a map as a class, which Python then changes in place.
#pragma once

#include <pybind11/operators.h>

#include <algorithm>
#include <sstream>

namespace pybind11 {
namespace detail {

template <class Type, class = void>
inline constexpr bool has_equality = false;
template <class Type>
inline constexpr bool
    has_equality<Type, std::void_t<decltype(std::declval<Type>() == std::declval<Type>())>> = true;
template <class Item, class Allocator>
inline constexpr bool has_equality<std::vector<Item, Allocator>> = has_equality<Item>;
template <class First, class Second>
inline constexpr bool has_equality<std::pair<First, Second>> =
    has_equality<First> && has_equality<Second>;

template <class Type, class = void>
inline constexpr bool is_printable = false;
template <class Type>
inline constexpr bool is_printable<
    Type, std::void_t<decltype(std::declval<std::ostream&>() << std::declval<const Type&>())>> =
    true;

// `print` writes one item.
template <class Container, class Print>
auto describer(const std::string& opening, char closing, Print print) {
  // NOLINTNEXTLINE(bugprone-exception-escape): copying the text may run out of memory.
  return [=](const Container& all) {
    std::ostringstream text;
    text << opening;
    const char* separator = "";
    for (const auto& item : all) print(text << std::exchange(separator, ", "), item);
    return text.str() + closing;
  };
}

// Python's index as C++'s. It may be `size` if `is_gap`.
size_t wrapped_index(ssize_t index, size_t size, bool is_gap = false);
std::vector<size_t> indices_in(const slice& part, size_t size);

template <class Vector, class Class>
void bind_vector_changes(Class& bound) {
  using Item = typename Vector::value_type;
  const auto from_iterable = [](const iterable& items) {
    Vector all;
    for (const handle item : items) all.push_back(item.cast<Item>());
    return all;
  };
  bound.def(init<const Vector&>()).def(init(from_iterable));
  bound.def("append", [](Vector& all, const Item& item) { all.push_back(item); });
  bound.def("clear", [](Vector& all) { all.clear(); });
  bound.def("extend", [from_iterable](Vector& all, const iterable& items) {
    const Vector more = from_iterable(items);
    all.insert(all.end(), more.begin(), more.end());
  });
  bound.def("insert", [](Vector& all, ssize_t index, const Item& item) {
    all.insert(all.begin() + wrapped_index(index, all.size(), true), item);
  });
  const auto pop = [](Vector& all, ssize_t index) {
    const auto place = all.begin() + wrapped_index(index, all.size());
    Item item = std::move(*place);
    return all.erase(place), item;
  };
  bound.def("pop", pop, arg("i") = -1);
  bound.def("__getitem__", [](const Vector& all, const slice& part) {
    Vector some;
    for (const size_t index : indices_in(part, all.size())) some.push_back(all[index]);
    return some;
  });
  bound.def("__setitem__", [](Vector& all, ssize_t index, const Item& item) {
    all[wrapped_index(index, all.size())] = item;
  });
  bound.def("__setitem__", [](Vector& all, const slice& part, Vector items) {
    const std::vector<size_t> indices = indices_in(part, all.size());
    if (indices.size() != items.size()) pybind11_fail("the slice and its new items differ in size");
    for (size_t given = 0; given < items.size(); ++given) all[indices[given]] = items[given];
  });
  bound.def("__delitem__", [pop](Vector& all, ssize_t index) { pop(all, index); });
  bound.def("__delitem__", [](Vector& all, const slice& part) {
    std::vector<size_t> indices = indices_in(part, all.size());
    std::sort(indices.rbegin(), indices.rend());
    for (const size_t index : indices) all.erase(all.begin() + index);
  });
}

template <class Vector, class Class>
void bind_vector_searches(Class& bound) {
  using Item = typename Vector::value_type;
  bound.def(self == self).def(self != self);
  bound.def("count", [](const Vector& all, const Item& item) {
    return std::count(all.begin(), all.end(), item);
  });
  bound.def("__contains__", [](const Vector& all, const Item& item) {
    return std::find(all.begin(), all.end(), item) != all.end();
  });
  bound.def("remove", [](Vector& all, const Item& item) {
    const auto place = std::find(all.begin(), all.end(), item);
    if (place == all.end()) throw value_error();
    all.erase(place);
  });
}

}  // namespace detail

template <class Vector, class Holder = std::unique_ptr<Vector>, class... Extras>
class_<Vector, Holder> bind_vector(handle scope, const std::string& name, const Extras&... extras) {
  using Item = typename Vector::value_type;
  using Read = std::conditional_t<std::is_same_v<Item, bool>, bool, Item&>;
  class_<Vector, Holder> bound(scope, name.c_str(), module_local(), extras...);
  bound.def(init<>());
  bound.def("__len__", [](const Vector& all) { return all.size(); });
  const auto read = [](Vector& all, ssize_t index) -> Read {
    return all[detail::wrapped_index(index, all.size())];
  };
  bound.def("__getitem__", read, return_value_policy::reference_internal);
  const auto iterate = [](Vector& all) {
    using Place = typename Vector::iterator;
    return make_iterator<return_value_policy::reference_internal, Place, Place, Read>(all.begin(),
                                                                                      all.end());
  };
  bound.def("__iter__", iterate, keep_alive<0, 1>());
  if constexpr (detail::is_copy_constructible<Vector>::value) {
    detail::bind_vector_changes<Vector>(bound);
  }
  if constexpr (detail::has_equality<Item>) detail::bind_vector_searches<Vector>(bound);
  if constexpr ((std::is_same_v<Extras, buffer_protocol> || ...)) {
    bound.def_buffer([](Vector& all) { return buffer_info(all.data(), all.size()); });
  }
  if constexpr (detail::is_printable<Item>) {
    const auto print = [](std::ostream& text, const Item& item) { text << item; };
    bound.def("__repr__", detail::describer<Vector>(name + "[", ']', print));
  }
  return bound;
}

template <class Map, class Holder = std::unique_ptr<Map>, class... Extras>
class_<Map, Holder> bind_map(handle scope, const std::string& name, const Extras&... extras) {
  using Key = typename Map::key_type;
  using Value = typename Map::mapped_type;
  class_<Map, Holder> bound(scope, name.c_str(), module_local(), extras...);
  const auto find = [](Map& all, const Key& key) {
    const auto place = all.find(key);
    if (place == all.end()) throw key_error(str(cast(key)));
    return place;
  };
  bound.def(init<>());
  bound.def("__len__", [](const Map& all) { return all.size(); });
  bound.def("__iter__", [](Map& all) { return make_key_iterator(all); }, keep_alive<0, 1>());
  bound.def("__contains__", [](const Map& all, const Key& key) { return all.count(key) > 0; });
  bound.def("__contains__", [](const Map& /*all*/, handle /*key*/) { return false; });
  bound.def(
      "__getitem__", [find](Map& all, const Key& key) -> Value& { return find(all, key)->second; },
      return_value_policy::reference_internal);
  bound.def("__delitem__", [find](Map& all, const Key& key) { all.erase(find(all, key)); });
  if constexpr (detail::is_copy_constructible<Value>::value && std::is_copy_assignable_v<Value>) {
    bound.def("__setitem__", [](Map& all, const Key& key, const Value& value) {
      all.insert_or_assign(key, value);
    });
  }
  if constexpr (detail::is_printable<Key> && detail::is_printable<Value>) {
    const auto print = [](std::ostream& text, const auto& item) {
      text << item.first << ": " << item.second;
    };
    bound.def("__repr__", detail::describer<Map>(name + "{", '}', print));
  }
  const object mapping = module_::import("collections.abc").attr("Mapping");
  for (const char* view : {"keys", "values", "items"}) bound.attr(view) = mapping.attr(view);
  return bound;
}

}  // namespace pybind11
