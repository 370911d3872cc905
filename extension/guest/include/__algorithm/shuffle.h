// Gives a seed the order that it has in torch's build with GCC.
#pragma once

#include <__algorithm/iter_swap.h>
#include <__algorithm/iterator_operations.h>
#include <__random/uniform_int_distribution.h>

#include <cstdlib>

_LIBCPP_BEGIN_NAMESPACE_STD

// One draw places two items, if the engine has enough bits for that.
template <class Policy, class Iterator, class End, class Engine>
_LIBCPP_PREFERRED_OVERLOAD Iterator __shuffle(Iterator first, End end, Engine&& engine) {
  using ds_jit::extension::draw, ds_jit::extension::kEngineRange;
  const Iterator last = _IterOps<Policy>::next(first, end);
  const uint64_t count = last - first;
  uint64_t placed = 1;
  const auto place = [&](uint64_t index) {
    using Index = __iterator_difference_type<Iterator>;
    _IterOps<Policy>::iter_swap(first + static_cast<Index>(placed++),
                                first + static_cast<Index>(index));
  };
  while (placed < count) {
    if ((count - placed) % 2 == 1 || kEngineRange<remove_reference_t<Engine>> / count < count) {
      place(draw(engine, placed));
    } else {
      const uint64_t choices = placed + 2, both = draw(engine, ((placed + 1) * choices) - 1);
      place(both / choices);
      place(both % choices);
    }
  }
  return last;
}

template <class Iterator, class Choose>
_LIBCPP_PREFERRED_OVERLOAD void random_shuffle(Iterator first, Iterator last, Choose&& choose) {
  for (__iterator_difference_type<Iterator> next = 1; next < last - first; ++next) {
    const Iterator other = first + choose(next + 1);
    if (other != first + next) std::iter_swap(first + next, other);
  }
}

// libc++'s ignores srand.
template <class Iterator>
_LIBCPP_PREFERRED_OVERLOAD void random_shuffle(Iterator first, Iterator last) {
  std::random_shuffle(first, last, [](auto count) { return std::rand() % count; });
}

_LIBCPP_END_NAMESPACE_STD

#include_next <__algorithm/shuffle.h>
