// Gives a seed the sample that it has in torch's build with GCC.
#pragma once

#include <__algorithm/iterator_operations.h>
#include <__random/uniform_int_distribution.h>

_LIBCPP_BEGIN_NAMESPACE_STD

// One draw decides on two items, if the engine has enough bits for that.
template <class Policy, class Iterator, class End, class Output, class Count, class Engine>
_LIBCPP_PREFERRED_OVERLOAD Output __sample(Iterator next, End end, Output output, Count count,
                                           Engine& engine, forward_iterator_tag) {
  using ds_jit::extension::draw, ds_jit::extension::kEngineRange;
  uint64_t left = _IterOps<Policy>::distance(next, end);
  uint64_t wanted = static_cast<uint64_t>(count) < left ? count : left;
  const bool draws_pairs = left > 0 && kEngineRange<Engine> / left >= left;
  const auto decide = [&](uint64_t drawn) {
    if (drawn < wanted) *output++ = *next, --wanted;
    ++next, --left;
  };
  while (wanted > 0) {
    if (draws_pairs && left > 1) {
      const uint64_t choices = left - 1, both = draw(engine, (left * choices) - 1);
      decide(both / choices);
      decide(both % choices);
    } else {
      decide(draw(engine, left - 1));
    }
  }
  return output;
}

_LIBCPP_END_NAMESPACE_STD

#include_next <__algorithm/sample.h>
