// Defines ds_jit::index, the position of one call within a launch of several dimensions.
#pragma once

#include <ds_jit/detail/index_space.h>

namespace ds_jit {
namespace detail {
template <class Index>
struct runner;
}  // namespace detail

template <int Rank>
class index {
  static_assert(1 <= Rank && Rank <= detail::kMaxRank, "an index has one to four dimensions");

 public:
  constexpr long long operator[](int axis) const { return along_[axis]; }

 private:
  template <class Element, int Axes>
  friend class view;
  friend struct detail::runner<index>;

  index() = default;

  long long along_[Rank];
  long long row_major_;
  // Whether row_major_ is also the offset in every view. The compiler always knows which it is, and
  // drops the arithmetic of the other case.
  bool is_offset_;
};

}  // namespace ds_jit
