// Converts the arguments and results of an extension's functions from and to Python.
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

template <class Type, class = void>
inline constexpr bool kIsMap = false;
template <class Type>
inline constexpr bool kIsMap<Type, std::void_t<typename Type::mapped_type>> = true;

// What holds a parameter's value during a call.
template <class Parameter>
struct Storage {
  using type = Parameter;
};
template <class Item>
struct Storage<c10::ArrayRef<Item>> : Storage<std::vector<Item>> {};
template <class Item>
struct Storage<std::optional<Item>> {
  using type = std::optional<typename Storage<Item>::type>;
};
template <class Parameter>
using Stored = typename Storage<std::decay_t<Parameter>>::type;

// The Python class that pybind11::enum_ made.
template <class Enum>
inline object enum_class;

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
  } else if constexpr (std::is_enum_v<Type>) {
    std::underlying_type_t<Type> number{};
    return load(call_helper("number_in_enum", {from, enum_class<Type>}), false, number) &&
           (to = static_cast<Type>(number), true);
  } else if constexpr (std::is_same_v<Type, object> || std::is_same_v<Type, handle>) {
    return to = from, true;
  } else if constexpr (std::is_base_of_v<object, Type>) {
    return Type::is_type_of(from) && (static_cast<object&>(to) = from, true);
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
  } else if constexpr (kIsMap<Type>) {
    std::vector<std::pair<typename Type::key_type, typename Type::mapped_type>> items;
    return load(call_helper("items_of", {from}), convert, items) &&
           (to.insert(items.begin(), items.end()), true);
  } else {
    static_assert(sizeof(Type) == 0, "ds_jit cannot take this type from Python");
  }
}

template <class Type>
object to_python(const Type& value);

object make_sequence(abi::Kind kind, const std::vector<object>& items);

template <class Range>
object list_of(const Range& range) {
  std::vector<object> items;
  items.reserve(range.size());
  for (const typename Range::value_type& item : range) items.push_back(to_python(item));
  return make_sequence(abi::Kind::kList, items);
}

template <class Type>
object to_python(const Type& value) {
  if constexpr (std::is_base_of_v<handle, Type>) {
    return handle(value);
  } else if constexpr (std::is_same_v<Type, std::nullptr_t>) {
    return make_object(std::nullopt);
  } else if constexpr (std::is_unsigned_v<Type> && sizeof(Type) == sizeof(abi::Integer)) {
    Argument number(value);
    number.size = 1;
    return make_object(number);
  } else if constexpr (std::is_enum_v<Type> && !std::is_same_v<Type, at::ScalarType> &&
                       !std::is_same_v<Type, at::MemoryFormat>) {
    return call_helper("member_of_enum", {enum_class<Type>, static_cast<abi::Integer>(value)});
  } else if constexpr (kIs<Type, std::optional>) {
    return value ? to_python(*value) : make_object(std::nullopt);
  } else if constexpr (kIs<Type, std::tuple> || kIs<Type, std::pair>) {
    const auto tuple_of = [](const auto&... items) {
      return make_sequence(abi::Kind::kTuple, {to_python(items)...});
    };
    return std::apply(tuple_of, value);
  } else if constexpr (kIsTuple<Type> || kIs<Type, std::vector> || kIs<Type, c10::ArrayRef>) {
    return list_of(value);
  } else if constexpr (kIsMap<Type>) {
    return call_helper("make_builtin", {"dict", list_of(value)});
  } else {
    static_assert(std::is_convertible_v<Type, Argument>, "ds_jit cannot give this type to Python");
    return make_object(value);
  }
}

}  // namespace ds_jit::extension

namespace pybind11 {

template <class Wanted>
Wanted handle::cast() const {
  Wanted value{};
  TORCH_CHECK(ds_jit::extension::load(*this, true, value),
              "cannot cast a Python object to that C++ type")
  return value;
}

template <class... Arguments>
object handle::operator()(const Arguments&... arguments) const {
  return ds_jit::extension::call(*this, {ds_jit::extension::to_python(arguments)...});
}

template <class Wanted>
Wanted cast(const handle& from) {
  return from.cast<Wanted>();
}

template <class Type, std::enable_if_t<!std::is_base_of_v<handle, Type>, int> = 0>
object cast(const Type& value) {
  return ds_jit::extension::to_python(value);
}

}  // namespace pybind11
