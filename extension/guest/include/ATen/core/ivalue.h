// c10::IValue, which holds anything that an operator takes or returns.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>

#include <variant>

namespace ds_jit::extension {

template <class Type, template <class...> class Template>
inline constexpr bool kIsA = false;
template <class... Parameters, template <class...> class Template>
inline constexpr bool kIsA<Template<Parameters...>, Template> = true;

template <class Type>
inline constexpr bool kIsArray = false;
template <class Item, size_t N>
inline constexpr bool kIsArray<std::array<Item, N>> = true;

template <class Type>
inline constexpr bool kIsList =
    kIsA<Type, std::vector> || kIsA<Type, c10::ArrayRef> || kIsA<Type, c10::List> || kIsArray<Type>;

}  // namespace ds_jit::extension

namespace c10 {

struct IValue {
  struct Items {
    std::shared_ptr<const std::vector<IValue>> values;
    bool is_tuple;
  };
  using Content =
      std::variant<std::monostate, at::Tensor, Scalar, std::string, Device, Items, at::Generator>;

  IValue() = default;
  IValue(std::nullopt_t /*none*/) {}
  IValue(at::Tensor tensor);
  IValue(const Scalar& number);
  IValue(std::string text);
  IValue(std::string_view text) : IValue(std::string(text)) {}
  IValue(const char* text) : IValue(std::string(text)) {}
  IValue(Device device);
  IValue(at::Generator generator);
  IValue(std::vector<IValue> items, bool is_tuple);
  IValue(const SymInt& number) : IValue(Scalar(number)) {}
  IValue(ScalarType type) : IValue(static_cast<int64_t>(type)) {}
  IValue(Layout layout) : IValue(static_cast<int64_t>(layout)) {}
  IValue(MemoryFormat format) : IValue(static_cast<int64_t>(format)) {}
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  IValue(Number number) : IValue(Scalar(number)) {}
  template <class Item>
  IValue(const std::optional<Item>& item) : IValue(item ? IValue(*item) : IValue()) {}
  template <class Item>
  IValue(const OptionalArrayRef<Item>& items) : IValue(items ? IValue(*items) : IValue()) {}
  template <class Range, std::enable_if_t<ds_jit::extension::kIsList<Range>, int> = 0>
  IValue(const Range& range) : IValue(list_of(range)) {}
  template <class... Parts>
  IValue(const std::tuple<Parts...>& parts)
      : IValue(std::apply([](auto&... each) { return IValue({IValue(each)...}, true); }, parts)) {}

  // Out of line, since a variant is slow to compile.
  IValue(const IValue& other);
  IValue(IValue&& other) noexcept;
  IValue& operator=(IValue other) noexcept;
  ~IValue();

  const Content& content() const { return content_; }
  bool isNone() const { return content_.index() == 0; }
  bool isTensor() const;
  bool isScalar() const;
  bool isInt() const { return isScalar() && toScalar().isIntegral(false); }
  bool isDouble() const { return isScalar() && toScalar().isFloatingPoint(); }
  bool isBool() const { return isScalar() && toScalar().isBoolean(); }
  bool isString() const;
  bool isDevice() const;
  bool isList() const;
  bool isTuple() const;

  // Each throws if the value is of another kind.
  const at::Tensor& toTensor() const;
  Scalar toScalar() const;
  int64_t toInt() const;
  double toDouble() const;
  bool toBool() const;
  const std::string& toStringRef() const;
  Device toDevice() const;
  at::Generator toGenerator() const;
  ArrayRef<IValue> toListRef() const;

  SymInt toSymInt() const { return toInt(); }
  std::string_view toStringView() const { return toStringRef(); }
  ScalarType toScalarType() const { return to<ScalarType>(); }
  Layout toLayout() const { return to<Layout>(); }
  MemoryFormat toMemoryFormat() const { return to<MemoryFormat>(); }
  List<IValue> toList() const { return List<IValue>(toListRef()); }

  // Templates, so that only a source that uses one compiles it.
  template <class Result = List<int64_t>>
  Result toIntList() const {
    return to<Result>();
  }
  template <class Result = List<double>>
  Result toDoubleList() const {
    return to<Result>();
  }
  template <class Result = List<bool>>
  Result toBoolList() const {
    return to<Result>();
  }
  template <class Result = List<at::Tensor>>
  Result toTensorList() const {
    return to<Result>();
  }
  template <class Result = std::vector<int64_t>>
  Result toIntVector() const {
    return to<Result>();
  }
  template <class Result = std::vector<SymInt>>
  Result toSymIntVector() const {
    return to<Result>();
  }
  template <class Result = std::vector<double>>
  Result toDoubleVector() const {
    return to<Result>();
  }
  template <class Result = std::vector<at::Tensor>>
  Result toTensorVector() const {
    return to<Result>();
  }
  template <class Item>
  std::optional<Item> toOptional() const {
    return to<std::optional<Item>>();
  }

  template <class Type>
  Type to() const {
    using ds_jit::extension::kIsA;
    if constexpr (std::is_same_v<Type, IValue>) {
      return *this;
    } else if constexpr (std::is_same_v<Type, at::Tensor>) {
      return isNone() ? at::Tensor() : toTensor();  // Python has None for an undefined one.
    } else if constexpr (std::is_same_v<Type, Scalar>) {
      return toScalar();
    } else if constexpr (std::is_arithmetic_v<Type>) {
      return toScalar().to<Type>();
    } else if constexpr (std::is_enum_v<Type> || std::is_same_v<Type, SymInt>) {
      return static_cast<Type>(toInt());
    } else if constexpr (std::is_same_v<Type, Device>) {
      return toDevice();
    } else if constexpr (std::is_same_v<Type, at::Generator>) {
      return toGenerator();
    } else if constexpr (kIsA<Type, std::basic_string> || kIsA<Type, std::basic_string_view>) {
      return toStringRef();
    } else if constexpr (kIsA<Type, std::optional>) {
      return isNone() ? Type() : Type(to<typename Type::value_type>());
    } else if constexpr (kIsA<Type, std::vector> || kIsA<Type, List>) {
      Type items;
      for (const IValue& each : toListRef()) items.push_back(each.to<typename Type::value_type>());
      return items;
    } else {
      static_assert(kIsA<Type, std::tuple> || ds_jit::extension::kIsArray<Type>,
                    "an IValue cannot hold this type");
      return to_parts<Type>(std::make_index_sequence<std::tuple_size_v<Type>>());
    }
  }

 private:
  template <class Range>
  static IValue list_of(const Range& range) {
    std::vector<IValue> items;
    for (const typename Range::value_type& item : range) items.emplace_back(item);
    return {std::move(items), false};
  }

  template <class Tuple, size_t... Index>
  Tuple to_parts(std::index_sequence<Index...> /*indices*/) const {
    return {toListRef().at(Index).to<std::tuple_element_t<Index, Tuple>>()...};
  }

  Content content_;
};

using Stack = std::vector<IValue>;

}  // namespace c10

namespace torch::jit {
using c10::IValue;
using c10::Stack;
}  // namespace torch::jit
