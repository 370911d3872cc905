// Makes a Python iterator from a range of C++.
#pragma once

#include <pybind11/detail/function.h>

namespace pybind11 {
namespace detail {

// An iterator whose `__next__` calls `next` with the iterator.
iterator iterator_calling(handle next);

// A member of a temporary is returned by value.
template <class Item, class Member>
using member_of = std::conditional_t<std::is_reference_v<Item>, Member, std::decay_t<Member>>;

template <class Iterator, class Sentinel, class Read, class... Extras>
iterator iterate(Iterator first, Sentinel last, Read read, const Extras&... extras) {
  // It advances just before it reads, since an item may not outlast the step.
  auto next = [first, last, read, must_step = false](handle /*self*/) mutable -> decltype(auto) {
    if (must_step) ++first;
    must_step = !(first == last);
    if (!must_step) throw stop_iteration();
    return read(first);
  };
  return iterator_calling(detail::make_function(std::move(next), extras...));
}

}  // namespace detail

template <return_value_policy Policy = return_value_policy::reference_internal, class Iterator,
          class Sentinel, class Item = decltype(*std::declval<Iterator&>()), class... Extras>
iterator make_iterator(Iterator first, Sentinel last, const Extras&... extras) {
  const auto read = [](Iterator& place) -> Item { return *place; };
  return detail::iterate(first, last, read, Policy, extras...);
}

template <return_value_policy Policy = return_value_policy::reference_internal, class Iterator,
          class Sentinel, class Item = decltype(*std::declval<Iterator&>()), class... Extras>
iterator make_key_iterator(Iterator first, Sentinel last, const Extras&... extras) {
  const auto read = [](Iterator& place) -> detail::member_of<Item, decltype(((*place).first))> {
    return (*place).first;
  };
  return detail::iterate(first, last, read, Policy, extras...);
}

template <return_value_policy Policy = return_value_policy::reference_internal, class Iterator,
          class Sentinel, class Item = decltype(*std::declval<Iterator&>()), class... Extras>
iterator make_value_iterator(Iterator first, Sentinel last, const Extras&... extras) {
  const auto read = [](Iterator& place) -> detail::member_of<Item, decltype(((*place).second))> {
    return (*place).second;
  };
  return detail::iterate(first, last, read, Policy, extras...);
}

#define DS_JIT_DETAIL_FOR_CONTAINER(make)                                                          \
  template <return_value_policy Policy = return_value_policy::reference_internal, class Container, \
            class = decltype(std::declval<Container&>().begin()), class... Extras>                 \
  iterator make(Container& items, const Extras&... extras) {                                       \
    return make<Policy>(items.begin(), items.end(), extras...);                                    \
  }
DS_JIT_DETAIL_FOR_CONTAINER(make_iterator)
DS_JIT_DETAIL_FOR_CONTAINER(make_key_iterator)
DS_JIT_DETAIL_FOR_CONTAINER(make_value_iterator)
#undef DS_JIT_DETAIL_FOR_CONTAINER

}  // namespace pybind11
