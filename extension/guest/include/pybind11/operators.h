// Binds C++ operators, as in `.def(py::self + py::self)` and `.def(float() * py::self)`.
#pragma once

#include <pybind11/pybind11.h>

namespace pybind11 {
namespace detail {

struct self_t {};
inline constexpr self_t self;

template <class Operand, class Type>
using operand_t = std::conditional_t<std::is_same_v<Operand, self_t>, Type, Operand>;

// `Apply` takes the object and then the other operand, if there is one.
template <class Apply, class... Other>
struct operation : definition {
  template <class Class, class... Extras>
  void execute(Class& owner, const Extras&... extras) const {
    using Type = typename Class::type;
    const auto method = [apply = apply](Type& object,
                                        const operand_t<Other, Type>&... other) -> decltype(auto) {
      return apply(object, other...);
    };
    owner.def(name, method, is_operator(), extras...);
  }

  const char* name;
  Apply apply;
};

template <class... Other, class Apply>
operation<Apply, Other...> make_operation(const char* name, Apply apply) {
  return {{}, name, apply};
}

#define DS_JIT_DETAIL_BINARY(function, name, reflected, expression)                              \
  template <class Other>                                                                         \
  auto function(self_t, const Other&) {                                                          \
    return make_operation<Other>(name, [](const auto& a, const auto& b) { return expression; }); \
  }                                                                                              \
  template <class Other, std::enable_if_t<!std::is_same_v<Other, self_t>, int> = 0>              \
  auto function(const Other&, self_t) {                                                          \
    return make_operation<Other>(reflected,                                                      \
                                 [](const auto& b, const auto& a) { return expression; });       \
  }
#define DS_JIT_DETAIL_ARITHMETIC(sign, name)                                                     \
  DS_JIT_DETAIL_BINARY(operator sign, "__" name "__", "__r" name "__", a sign b)                 \
  template <class Other>                                                                         \
  auto operator sign## = (self_t, const Other&) {                                                \
    return make_operation<Other>(                                                                \
        "__i" name "__", [](auto& a, const auto& b) -> decltype(auto) { return a sign## = b; }); \
  }
#define DS_JIT_DETAIL_UNARY(function, name, expression)                    \
  inline auto function(self_t) {                                           \
    return make_operation(name, [](const auto& a) { return expression; }); \
  }

DS_JIT_DETAIL_ARITHMETIC(+, "add")
DS_JIT_DETAIL_ARITHMETIC(-, "sub")
DS_JIT_DETAIL_ARITHMETIC(*, "mul")
DS_JIT_DETAIL_ARITHMETIC(/, "truediv")
DS_JIT_DETAIL_ARITHMETIC(%, "mod")
DS_JIT_DETAIL_ARITHMETIC(<<, "lshift")
DS_JIT_DETAIL_ARITHMETIC(>>, "rshift")
DS_JIT_DETAIL_ARITHMETIC(&, "and")
DS_JIT_DETAIL_ARITHMETIC(|, "or")
DS_JIT_DETAIL_ARITHMETIC(^, "xor")
DS_JIT_DETAIL_BINARY(operator==, "__eq__", "__eq__", a == b)
DS_JIT_DETAIL_BINARY(operator!=, "__ne__", "__ne__", a != b)
DS_JIT_DETAIL_BINARY(operator<, "__lt__", "__gt__", a < b)
DS_JIT_DETAIL_BINARY(operator<=, "__le__", "__ge__", a <= b)
DS_JIT_DETAIL_BINARY(operator>, "__gt__", "__lt__", a > b)
DS_JIT_DETAIL_BINARY(operator>=, "__ge__", "__le__", a >= b)
DS_JIT_DETAIL_UNARY(operator-, "__neg__", -a)
DS_JIT_DETAIL_UNARY(operator+, "__pos__", +a)
DS_JIT_DETAIL_UNARY(operator~, "__invert__", ~a)
DS_JIT_DETAIL_UNARY(operator!, "__bool__", !!a)
DS_JIT_DETAIL_UNARY(abs, "__abs__", abs(a))
DS_JIT_DETAIL_UNARY(hash, "__hash__", std::hash<std::decay_t<decltype(a)>>()(a))

#undef DS_JIT_DETAIL_BINARY
#undef DS_JIT_DETAIL_ARITHMETIC
#undef DS_JIT_DETAIL_UNARY

}  // namespace detail

using detail::hash;
using detail::self;

}  // namespace pybind11
