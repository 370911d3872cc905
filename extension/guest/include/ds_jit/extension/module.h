// PYBIND11_MODULE, with its functions, enums and attributes.
#pragma once

#include <ds_jit/extension/function.h>
#include <ds_jit/extension/python_types.h>

namespace pybind11 {

struct arg {
  explicit arg(const char* name) : name(name) {}

  template <class Type>
  arg operator=(const Type& value) const {
    arg with_default(name);
    with_default.fallback = ds_jit::extension::to_python(value);
    return with_default;
  }
  arg none(bool /*allowed*/ = true) const { return *this; }

  const char* name;
  object fallback;
};

namespace literals {
inline arg operator""_a(const char* name, size_t /*length*/) { return arg(name); }
}  // namespace literals

struct kw_only {};
template <class... Guards>
struct call_guard;
template <>
struct call_guard<gil_scoped_release> {};
enum class return_value_policy : unsigned char { automatic, copy, move, take_ownership, reference };

class module_ : public object {
 public:
  module_() = default;
  module_(object module) : object(std::move(module)) {}

  static module_ import(const char* name) {
    return ds_jit::extension::call_helper("import_module", {name});
  }
  module_ def_submodule(const char* name, const char* doc = "") const {
    return ds_jit::extension::call_helper("add_submodule", {*this, name, doc});
  }
  attribute doc() const { return attr("__doc__"); }

  template <class Function, class... Extras>
  module_& def(const char* name, Function function, const Extras&... extras) {
    auto overload = ds_jit::extension::SignatureOf<Function>::overload_of(std::move(function));
    (apply(overload, extras), ...);
    ds_jit::extension::add_overload(*this, name, std::move(overload));
    return *this;
  }

 private:
  using Overload = ds_jit::extension::Overload;
  static void apply(Overload& overload, const char* doc);
  static void apply(Overload& overload, const arg& parameter);
  static void apply(Overload& overload, kw_only /*marker*/);
  static void apply(Overload& /*overload*/, call_guard<gil_scoped_release> /*guard*/) {}
  static void apply(Overload& /*overload*/, return_value_policy /*policy*/) {}
};
using module = module_;

struct arithmetic {};
struct module_local {};

template <class Enum>
class enum_ {
 public:
  template <class... Extras>
  enum_(handle scope, const char* name, const Extras&... /*extras*/) : scope_(scope) {
    ds_jit::extension::enum_class<Enum> = ds_jit::extension::call_helper("add_enum", {scope, name});
  }

  enum_& value(const char* name, Enum member, const char* /*doc*/ = "") {
    ds_jit::extension::enum_class<Enum>.attr("_add")(name, static_cast<long long>(member));
    return *this;
  }
  enum_& export_values() {
    ds_jit::extension::enum_class<Enum>.attr("_export_to")(scope_);
    return *this;
  }

 private:
  object scope_;
};

template <class Class, class... Options>
struct class_ {
  static_assert(sizeof(Class) == 0, "ds_jit does not support pybind11::class_");
};

template <class... Parameters>
struct OverloadCast {
  template <class Result>
  constexpr auto operator()(Result (*function)(Parameters...)) const {
    return function;
  }
};
template <class... Parameters>
inline constexpr OverloadCast<Parameters...> overload_cast;

}  // namespace pybind11

namespace py = pybind11;

namespace torch {
template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}
}  // namespace torch

#define PYBIND11_MODULE(name, variable, ...) \
  extern "C" void ds_jit_define_module(::pybind11::module_& variable)
