// Binds a C++ enum, as a class whose members Python adds.
#pragma once

#include <pybind11/detail/class.h>

namespace pybind11 {
namespace detail {
void make_enum(handle python_class, bool is_arithmetic, bool converts_to_int);
}

template <class Enum>
class enum_ : public class_<Enum> {
  using Underlying = std::underlying_type_t<Enum>;

 public:
  using Scalar =
      std::conditional_t<(sizeof(Enum) < sizeof(int)), decltype(+Underlying()), Underlying>;

  template <class... Extras>
  enum_(handle scope, const char* name, const Extras&... extras)
      : class_<Enum>(scope, name, extras...), scope_(reinterpret_borrow<object>(scope)) {
    this->def(init([](Scalar number) { return static_cast<Enum>(number); }), arg("value"));
    this->def("__int__", [](Enum member) { return static_cast<Scalar>(member); });
    detail::make_enum(*this, (std::is_same_v<Extras, arithmetic> || ...),
                      std::is_convertible_v<Enum, Underlying>);
  }

  enum_& value(const char* name, Enum member, const char* /*doc*/ = nullptr) {
    this->attr("_add_member")(name, member);
    return *this;
  }

  enum_& export_values() {
    for (const auto& [name, member] : dict(this->attr("__members__")))
      setattr(scope_, name, member);
    return *this;
  }

 private:
  object scope_;
};

}  // namespace pybind11
