// Converts the results of torch's functions.
#pragma once

#include <ds_jit/extension/tensor.h>

namespace ds_jit::extension {

template <class Type, template <class...> class Template>
inline constexpr bool kIs = false;
template <class... Parameters, template <class...> class Template>
inline constexpr bool kIs<Template<Parameters...>, Template> = true;

template <class Type, class = void>
inline constexpr bool kIsTuple = false;
template <class Type>
inline constexpr bool kIsTuple<Type, std::void_t<decltype(std::tuple_size<Type>::value)>> = true;

// Each is false if the object is no such value. With `convert`, an int may stand for a float.
bool load(handle from, bool convert, at::Tensor& to);
bool load(handle from, bool convert, at::Scalar& to);
bool load(handle from, bool convert, at::ScalarType& to);
bool load(handle from, bool convert, at::Device& to);
bool load(handle from, bool convert, at::MemoryFormat& to);
bool load(handle from, bool convert, bool& to);
bool load(handle from, bool convert, std::string& to);
bool load(handle from, bool convert, std::string_view& to);
bool load(handle from, bool convert, const char*& to);

template <class Type>
bool load(handle from, bool convert, Type& to) {
  using abi::Kind;
  abi::Value value;
  const auto read = [&](Kind kind) {
    return abi::ds_jit_read_object(from.ptr(), kind, convert, &value);
  };
  if constexpr (std::is_integral_v<Type>) {
    if (!read(Kind::kInteger)) return false;
    to = static_cast<Type>(value.integer);
    // A size of 1 marks a number from 2^63 to 2^64.
    const bool is_negative = value.integer < 0 && value.size == 0;
    return static_cast<abi::Integer>(to) == value.integer && (to < 0) == is_negative;
  } else if constexpr (std::is_floating_point_v<Type>) {
    return read(Kind::kReal) && (to = static_cast<Type>(value.real), true);
  } else if constexpr (kIs<Type, std::optional>) {
    return read(Kind::kNone) || load(from, convert, to.emplace());
  } else if constexpr (kIs<Type, std::vector>) {
    if (!read(Kind::kList)) return false;
    to.reserve(value.size);
    for (abi::Integer index = 0; index < value.size; ++index) {
      typename Type::value_type item{};
      if (!load(get_item(from, index), convert, item)) return false;
      to.push_back(std::move(item));
    }
    return true;
  } else if constexpr (kIsTuple<Type>) {
    size_t index = 0;
    const auto load_each = [&](auto&... items) {
      return (load(get_item(from, index++), convert, items) && ...);
    };
    return read(Kind::kList) && value.size == std::tuple_size_v<Type> && std::apply(load_each, to);
  } else {
    static_assert(sizeof(Type) == 0, "ds_jit cannot take this type from Python");
  }
}

template <class Wanted>
Wanted handle::cast() const {
  Wanted value{};
  TORCH_CHECK(ds_jit::extension::load(*this, true, value),
              "cannot cast a Python object to that C++ type")
  return value;
}

}  // namespace ds_jit::extension
