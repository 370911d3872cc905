// Exposes a C++ function to Python as a function of an op. It replaces pybind11's `def`, which
// reports one wrong argument by printing all of them, tensors included, without saying which is
// wrong.
#pragma once

#include <pybind11/stl.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "python/bindings/core/argument_name.h"
#include "python/bindings/core/python.h"

namespace ds_jit::python {

// Throws TypeError: "lr is a str ('1e-3'); pass a number".
[[noreturn]] void refuse_argument(py::handle object, const ArgumentName& name,
                                  std::string_view wanted);

template <class T>
std::string description_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return "a bool";
  } else if constexpr (std::is_integral_v<T>) {
    return format_text("an int of up to {} bits", 8 * sizeof(T));
  } else if constexpr (std::is_floating_point_v<T>) {
    return "a number";
  } else if constexpr (std::is_same_v<T, std::string>) {
    return "a str";
  } else if constexpr (std::is_same_v<T, py::sequence>) {
    return "a list";
  } else if constexpr (std::is_same_v<T, py::dict>) {
    return "a dict";
  } else if constexpr (requires { typename T::first_type; }) {
    return "a pair, each " + description_of<typename T::first_type>();
  } else if constexpr (requires { typename T::value_type; }) {
    return "a list, each item " + description_of<typename T::value_type>();
  } else {
    const py::handle type = py::detail::get_type_handle(typeid(T), true);
    return "one of the op's " + type.attr("__name__").cast<std::string>();
  }
}

// Converts one argument. A type whose conversion gives its own messages specialises this.
template <class T>
struct ArgumentReader {
  static T read(py::handle object, const ArgumentName& name) {
    py::detail::make_caster<T> caster;
    // pybind11 takes None for a null pointer to a class that it knows.
    const bool is_null = object.is_none() && std::is_enum_v<T>;
    if (is_null || !caster.load(object, true)) refuse_argument(object, name, description_of<T>());
    return py::detail::cast_op<T>(std::move(caster));
  }
};

template <>
struct ArgumentReader<py::handle> {
  static py::handle read(py::handle object, const ArgumentName& /*name*/) { return object; }
};

template <>
struct ArgumentReader<py::object> {
  static py::object read(py::handle object, const ArgumentName& /*name*/) {
    return py::reinterpret_borrow<py::object>(object);
  }
};

// A reference that is not const is a method's `self`.
template <class Parameter>
decltype(auto) read_argument(py::handle object, const ArgumentName& name) {
  using T = std::remove_cvref_t<Parameter>;
  if constexpr (std::is_same_v<Parameter, T&>) {
    if (!py::isinstance<T>(object)) refuse_argument(object, name, description_of<T>());
    return object.cast<T&>();
  } else {
    return ArgumentReader<T>::read(object, name);
  }
}

// Is called with one Python object and one name for each parameter.
using Invoker = std::function<py::object(PyObject* const*, const std::string*)>;

void define_invoker(py::handle scope, std::string_view signature, size_t parameters,
                    Invoker invoker);

template <class Function, class Result, class... Parameters, size_t... Positions>
Invoker invoker_of(Function function, std::function<Result(Parameters...)>* /*its_type*/,
                   std::index_sequence<Positions...> /*positions*/) {
  return [function]([[maybe_unused]] PyObject* const* objects,
                    [[maybe_unused]] const std::string* names) -> py::object {
    const auto call = [&] {
      return function(read_argument<Parameters>(objects[Positions], {names[Positions]})...);
    };
    if constexpr (std::is_void_v<Result>) {
      call();
      return py::none();
    } else {
      return result_of(
          py::detail::make_caster<Result>::cast(call(), py::return_value_policy::move, {}).ptr());
    }
  };
}

template <class Result, class... Parameters>
constexpr size_t count_parameters(std::function<Result(Parameters...)>* /*its_type*/) {
  return sizeof...(Parameters);
}

// Adds a function to a module or a class. The signature is written as in Python, but a default may
// not contain commas or spaces: "update(params, lr, scale=1.0)". A first parameter named `self`
// makes a method, a final "/" forbids keyword arguments, and a final "*ignored" accepts any further
// arguments. Defining a name again adds an overload, and a call goes to the first overload that
// fits the number and names of its arguments.
template <class Function>
void define(py::handle scope, std::string_view signature, Function function) {
  constexpr decltype(std::function{function})* kType = nullptr;
  constexpr size_t kCount = count_parameters(kType);
  define_invoker(scope, signature, kCount,
                 invoker_of(std::move(function), kType, std::make_index_sequence<kCount>()));
}

}  // namespace ds_jit::python
