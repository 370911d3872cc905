// Lets a subclass in Python override a virtual function.
#pragma once

#include <pybind11/cast.h>
#include <pybind11/gil.h>

namespace pybind11 {
namespace detail {

function find_override(cpp_type& type, const void* value, const char* name);

// A reference to a converted value refers to a caster, of which each place has one.
template <class Result, class Place>
Result override_result(const object& result, Place /*place*/) {
  if constexpr ((std::is_reference_v<Result> || std::is_pointer_v<Result>) &&
                !std::is_base_of_v<type_caster_generic, make_caster<Result>>) {
    static auto& caster = *new make_caster<Result>;
    if (!caster.load(result, true)) refuse_cast(result, spelling_of<Result>());
    return cast_op<Result>(caster);
  } else {
    return result.cast<Result>();
  }
}

}  // namespace detail

// The method of a subclass in Python, or null.
template <class Type>
function get_override(const Type* self, const char* name) {
  return detail::find_override(detail::cpp_type_of<Type>, self, name);
}

}  // namespace pybind11

// For an alias's virtual functions: each returns what Python's override gives, if there is one.
#define PYBIND11_OVERRIDE_IMPL(Result, Base, python_name, ...)                                 \
  do {                                                                                         \
    const ::pybind11::gil_scoped_acquire ds_jit_gil;                                           \
    if (const auto ds_jit_override =                                                           \
            ::pybind11::get_override(static_cast<const Base*>(this), python_name)) {           \
      return ::pybind11::detail::override_result<Result>(ds_jit_override(__VA_ARGS__), [] {}); \
    }                                                                                          \
  } while (false)
#define PYBIND11_OVERRIDE_NAME(Result, Base, python_name, method, ...)                          \
  PYBIND11_OVERRIDE_IMPL(PYBIND11_TYPE(Result), PYBIND11_TYPE(Base), python_name, __VA_ARGS__); \
  return Base::method(__VA_ARGS__)
#define PYBIND11_OVERRIDE_PURE_NAME(Result, Base, python_name, method, ...)                     \
  PYBIND11_OVERRIDE_IMPL(PYBIND11_TYPE(Result), PYBIND11_TYPE(Base), python_name, __VA_ARGS__); \
  ::pybind11::pybind11_fail(                                                                    \
      "Tried to call pure virtual function \"" PYBIND11_STRINGIFY(Base) "::" python_name "\"")
#define PYBIND11_OVERRIDE(Result, Base, method, ...) \
  PYBIND11_OVERRIDE_NAME(PYBIND11_TYPE(Result), PYBIND11_TYPE(Base), #method, method, __VA_ARGS__)
#define PYBIND11_OVERRIDE_PURE(Result, Base, method, ...)                                  \
  PYBIND11_OVERRIDE_PURE_NAME(PYBIND11_TYPE(Result), PYBIND11_TYPE(Base), #method, method, \
                              __VA_ARGS__)
#define PYBIND11_OVERLOAD PYBIND11_OVERRIDE
#define PYBIND11_OVERLOAD_NAME PYBIND11_OVERRIDE_NAME
#define PYBIND11_OVERLOAD_PURE PYBIND11_OVERRIDE_PURE
#define PYBIND11_OVERLOAD_PURE_NAME PYBIND11_OVERRIDE_PURE_NAME
