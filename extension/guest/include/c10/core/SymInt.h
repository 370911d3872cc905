// torch's symbolic numbers. Here they are never symbolic: a traced size is fixed where it is read.
#pragma once

#include <c10/util/Exception.h>
#include <c10/util/Optional.h>
#include <c10/util/intrusive_ptr.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <ostream>

namespace c10 {

class SymNodeImpl : public intrusive_ptr_target {};
using SymNode = intrusive_ptr<SymNodeImpl>;

namespace detail {

template <class Number>
class NeverSymbolic {
 public:
  constexpr NeverSymbolic(Number number = {}) : number_(number) {}

  static constexpr bool is_symbolic() { return false; }
  static constexpr bool is_heap_allocated() { return false; }
  static constexpr bool has_hint() { return true; }
  static SymNodeImpl* release() { return nullptr; }

  friend std::ostream& operator<<(std::ostream& stream, NeverSymbolic value) {
    return stream << value.number_;
  }

 protected:
  Number number_;
};

}  // namespace detail

class SymBool : public detail::NeverSymbolic<bool> {
 public:
  constexpr SymBool(bool truth = false) : NeverSymbolic(truth) {}
  SymBool(const SymNode& /*never*/) {}

  bool as_bool_unchecked() const { return number_; }
  std::optional<bool> maybe_as_bool() const { return number_; }
  bool expect_bool() const { return number_; }
  bool expect_true(const char* /*file*/, int64_t /*line*/) const { return number_; }
  bool guard_bool(const char* /*file*/, int64_t /*line*/) const { return number_; }
  bool guard_or_false(const char* /*file*/, int64_t /*line*/) const { return number_; }

  SymBool sym_and(SymBool other) const { return number_ && other.number_; }
  SymBool sym_or(SymBool other) const { return number_ || other.number_; }
  SymBool sym_not() const { return !number_; }
  SymBool operator&(SymBool other) const { return sym_and(other); }
  SymBool operator|(SymBool other) const { return sym_or(other); }
  SymBool operator~() const { return sym_not(); }
};

class SymFloat : public detail::NeverSymbolic<double> {
 public:
  constexpr SymFloat(double number = 0) : NeverSymbolic(number) {}
  SymFloat(const SymNode& /*never*/) {}

  double as_float_unchecked() const { return number_; }
  double expect_float() const { return number_; }
  double guard_float(const char* /*file*/, int64_t /*line*/) const { return number_; }
};

class SymInt : public detail::NeverSymbolic<int64_t> {
 public:
  constexpr SymInt(int64_t number = 0) : NeverSymbolic(number) {}
  SymInt(const SymNode& /*never*/) {}

  // libtorch takes a smaller number for the address of a symbol.
  static constexpr int64_t min_representable_int() { return -(int64_t{1} << 62); }
  static constexpr bool check_range(int64_t number) { return number >= min_representable_int(); }

  int64_t as_int_unchecked() const { return number_; }
  std::optional<int64_t> maybe_as_int() const { return number_; }
  int64_t expect_int() const { return number_; }
  int64_t guard_int(const char* /*file*/, int64_t /*line*/) const { return number_; }

  SymInt min(SymInt other) const { return std::min(number_, other.number_); }
  SymInt max(SymInt other) const { return std::max(number_, other.number_); }
  SymInt operator-() const { return -number_; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DETAIL_ARITHMETIC(op)                                                  \
  friend SymInt operator op(SymInt a, SymInt b) { return a.number_ op b.number_; }    \
  template <class Real, std::enable_if_t<std::is_floating_point_v<Real>, int> = 0>    \
  friend SymInt operator op(SymInt, Real) = delete; /* It would lose its fraction. */ \
  template <class Real, std::enable_if_t<std::is_floating_point_v<Real>, int> = 0>    \
  friend SymInt operator op(Real, SymInt) = delete;                                   \
  void operator op## = (SymInt other) { number_ op## = other.number_; }
#define DS_JIT_DETAIL_COMPARISON(op, name)                                       \
  friend bool operator op(SymInt a, SymInt b) { return a.number_ op b.number_; } \
  SymBool name(SymInt other) const { return *this op other; }
  // NOLINTEND(bugprone-macro-parentheses)
  DS_JIT_DETAIL_ARITHMETIC(+)
  DS_JIT_DETAIL_ARITHMETIC(-)
  DS_JIT_DETAIL_ARITHMETIC(*)
  DS_JIT_DETAIL_ARITHMETIC(/)
  DS_JIT_DETAIL_ARITHMETIC(%)
  DS_JIT_DETAIL_COMPARISON(==, sym_eq)
  DS_JIT_DETAIL_COMPARISON(!=, sym_ne)
  DS_JIT_DETAIL_COMPARISON(<, sym_lt)
  DS_JIT_DETAIL_COMPARISON(<=, sym_le)
  DS_JIT_DETAIL_COMPARISON(>, sym_gt)
  DS_JIT_DETAIL_COMPARISON(>=, sym_ge)
#undef DS_JIT_DETAIL_ARITHMETIC
#undef DS_JIT_DETAIL_COMPARISON
};

inline SymBool sym_eq(SymInt a, SymInt b) { return a == b; }
inline SymBool sym_ne(SymInt a, SymInt b) { return a != b; }
inline SymBool sym_lt(SymInt a, SymInt b) { return a < b; }
inline SymBool sym_le(SymInt a, SymInt b) { return a <= b; }
inline SymBool sym_gt(SymInt a, SymInt b) { return a > b; }
inline SymBool sym_ge(SymInt a, SymInt b) { return a >= b; }

}  // namespace c10

#define TORCH_GUARD_OR_FALSE(...) ::c10::SymBool(__VA_ARGS__).expect_bool()
#define TORCH_GUARD_OR_TRUE TORCH_GUARD_OR_FALSE
#define TORCH_GUARD_SIZE_OBLIVIOUS TORCH_GUARD_OR_FALSE
#define TORCH_STATICALLY_KNOWN_TRUE TORCH_GUARD_OR_FALSE
#define TORCH_SYM_CHECK(condition, ...) TORCH_CHECK(TORCH_GUARD_OR_FALSE(condition), __VA_ARGS__)
#define TORCH_MAYBE_SYM_CHECK TORCH_SYM_CHECK
