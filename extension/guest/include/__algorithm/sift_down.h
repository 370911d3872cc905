// C++ lets a library leave equal elements in any order. These take the place of libc++'s sorting,
// selection and heaps, so that ties fall as they do in torch's build with GCC.
// libc++ reads this file before every function that calls them.
#pragma once

#include <__algorithm/iterator_operations.h>
#include_next <__algorithm/sift_down.h>
#include <__iterator/iterator_traits.h>

namespace ds_jit::extension {

template <class Policy, class Iterator, class Less>
class Ordering {
 public:
  using Index = typename std::iterator_traits<Iterator>::difference_type;

  constexpr Ordering(Iterator items, Less& less) : items_(items), less_(less) {}

  constexpr void sort(Index count) { sort(0, count, depth_limit(count)); }

  constexpr void select(Index nth, Index count) {
    Index from = 0, to = count;
    for (int depth = depth_limit(count); to - from > 3; --depth) {
      if (depth == 0) return part(from).select_by_heap(nth - from, to - from);
      const Index cut = partition(from, to);
      (cut <= nth ? from : to) = cut;
    }
    sort_by_insertion(from, to);
  }

  constexpr void make_heap(Index count) {
    for (Index parent = count / 2; parent-- > 0;) sift(parent, count);
  }

  constexpr void pop_heap(Index count) {
    if (count < 2) return;
    swap(0, count - 1);
    sift(0, count - 1);
  }

  // Moves the hole down to a leaf, and its item back up from there, which needs fewer comparisons.
  constexpr void sift(Index root, Index count) {
    Value item = take(root);
    Index hole = root;
    for (Index child = (2 * hole) + 1; child < count; child = (2 * hole) + 1) {
      if (child + 1 < count && !precedes(child + 1, child)) ++child;
      at(hole) = take(child);
      hole = child;
    }
    for (; hole > root && less_(at((hole - 1) / 2), item); hole = (hole - 1) / 2) {
      at(hole) = take((hole - 1) / 2);
    }
    at(hole) = std::move(item);
  }

 private:
  using Value = typename std::iterator_traits<Iterator>::value_type;

  static constexpr int depth_limit(Index count) {
    return 2 * (63 - __builtin_clzll(static_cast<unsigned long long>(count) | 1));
  }

  constexpr decltype(auto) at(Index index) { return *(items_ + index); }
  constexpr decltype(auto) take(Index index) {
    return std::_IterOps<Policy>::__iter_move(items_ + index);
  }
  constexpr void swap(Index a, Index b) {
    std::_IterOps<Policy>::iter_swap(items_ + a, items_ + b);
  }
  constexpr bool precedes(Index a, Index b) { return static_cast<bool>(less_(at(a), at(b))); }
  constexpr Ordering part(Index from) { return {items_ + from, less_}; }

  constexpr void sort(Index from, Index to, int depth) {
    for (; to - from > 16; --depth) {
      if (depth == 0) return part(from).sort_by_heap(to - from);
      const Index cut = partition(from, to);
      sort(cut, to, depth - 1);
      to = cut;
    }
    sort_by_insertion(from, to);
  }

  constexpr Index median(Index a, Index b, Index c) {
    const Index low = precedes(a, b) ? a : b, high = a + b - low;
    if (precedes(high, c)) return high;
    return precedes(low, c) ? c : low;
  }

  // Hoare's scheme. The bounds are for comparisons that are no strict order, as with NaNs.
  constexpr Index partition(Index from, Index to) {
    swap(from, median(from + 1, from + ((to - from) / 2), to - 1));
    for (Index left = from + 1, right = to - 1;; ++left, --right) {
      while (left < to - 1 && precedes(left, from)) ++left;
      while (right > from && precedes(from, right)) --right;
      if (left >= right) return left;
      swap(left, right);
    }
  }

  constexpr void sort_by_insertion(Index from, Index to) {
    for (Index next = from + 1; next < to; ++next) {
      Value item = take(next);
      Index hole = next;
      for (; hole > from && less_(item, at(hole - 1)); --hole) at(hole) = take(hole - 1);
      at(hole) = std::move(item);
    }
  }

  constexpr void sort_by_heap(Index count) {
    for (make_heap(count); count > 1; --count) pop_heap(count);
  }

  constexpr void select_by_heap(Index nth, Index count) {
    make_heap(nth + 1);
    for (Index next = nth + 1; next < count; ++next) {
      if (!precedes(next, 0)) continue;
      swap(0, next);
      sift(0, nth + 1);
    }
    swap(0, nth);
  }

  Iterator items_;
  Less& less_;
};

template <class Policy, class Iterator, class Less>
constexpr Ordering<Policy, Iterator, Less> ordering(Iterator items, Less& less) {
  return {items, less};
}

}  // namespace ds_jit::extension

_LIBCPP_BEGIN_NAMESPACE_STD

template <class Policy, class Iterator, class Less>
_LIBCPP_PREFERRED_OVERLOAD constexpr void __sort_impl(Iterator first, Iterator last, Less& less) {
  ds_jit::extension::ordering<Policy>(first, less).sort(last - first);
}

template <class Policy, class Iterator, class Less>
_LIBCPP_PREFERRED_OVERLOAD constexpr void __nth_element_impl(Iterator first, Iterator nth,
                                                             Iterator last, Less& less) {
  if (nth != last)
    ds_jit::extension::ordering<Policy>(first, less).select(nth - first, last - first);
}

template <class Policy, class Less, class Iterator>
_LIBCPP_PREFERRED_OVERLOAD constexpr void __make_heap(Iterator first, Iterator last, Less&& less) {
  ds_jit::extension::ordering<Policy>(first, less).make_heap(last - first);
}

template <class Policy, class Less, class Iterator>
_LIBCPP_PREFERRED_OVERLOAD constexpr void __pop_heap(Iterator first, Iterator /*last*/, Less& less,
                                                     __iterator_difference_type<Iterator> count) {
  ds_jit::extension::ordering<Policy>(first, less).pop_heap(count);
}

template <class Policy, bool, class Less, class Iterator>
_LIBCPP_PREFERRED_OVERLOAD constexpr void __sift_down(Iterator first, Less&& less,
                                                      __iterator_difference_type<Iterator> count,
                                                      __iterator_difference_type<Iterator> root) {
  ds_jit::extension::ordering<Policy>(first, less).sift(root, count);
}

_LIBCPP_END_NAMESPACE_STD
