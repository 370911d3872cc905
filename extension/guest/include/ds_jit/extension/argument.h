// at::Scalar, and Argument, to which anything that a function of torch's takes converts.
#pragma once

#include <ds_jit/extension/array_ref.h>
#include <ds_jit/extension/options.h>

#include <type_traits>

namespace at {
class Tensor;
using TensorList = ArrayRef<Tensor>;
}  // namespace at

namespace ds_jit::extension {

class handle;

template <class Number>
inline constexpr bool kIsNumber =
    std::is_arithmetic_v<Number> || std::is_same_v<Number, c10::Half> ||
    std::is_same_v<Number, c10::BFloat16> ||
    (std::is_enum_v<Number> && std::is_convertible_v<Number, int>);

template <class Number>
using IfNumber = std::enable_if_t<kIsNumber<Number>, int>;

template <class Number>
abi::Value value_of_number(Number number) {
  abi::Value value;
  if constexpr (std::is_integral_v<Number> || std::is_enum_v<Number>) {
    value.kind = std::is_same_v<Number, bool> ? abi::Kind::kBool : abi::Kind::kInteger;
    value.integer = static_cast<abi::Integer>(number);
  } else {
    value.kind = abi::Kind::kReal;
    value.real = static_cast<double>(number);
  }
  return value;
}

[[noreturn]] void fail_to_convert_scalar();

}  // namespace ds_jit::extension

namespace c10 {

class Scalar {
 public:
  Scalar() : Scalar(0) {}
  template <class Number, ds_jit::extension::IfNumber<Number> = 0>
  Scalar(Number number) : value_(ds_jit::extension::value_of_number(number)) {}

  bool isFloatingPoint() const { return value_.kind == ds_jit::abi::Kind::kReal; }
  bool isBoolean() const { return value_.kind == ds_jit::abi::Kind::kBool; }
  bool isIntegral(bool include_bool) const {
    return !isFloatingPoint() && (include_bool || !isBoolean());
  }
  ScalarType type() const { return isFloatingPoint() ? kDouble : isBoolean() ? kBool : kLong; }

  // Throws if a whole type cannot hold the value.
  template <class Number>
  Number to() const {
    if constexpr (std::is_integral_v<Number> && !std::is_same_v<Number, bool>) {
      const long double exact = isFloatingPoint() ? value_.real : 0.0L + value_.integer;
      using Limits = std::numeric_limits<Number>;
      if (!(exact > Limits::lowest() - 1.0L && exact < Limits::max() + 1.0L)) {
        ds_jit::extension::fail_to_convert_scalar();
      }
    }
    return isFloatingPoint() ? static_cast<Number>(value_.real)
                             : static_cast<Number>(value_.integer);
  }
#define DS_JIT_DETAIL_TO(name, Element) \
  Element to##name() const { return to<Element>(); }
  DS_JIT_DETAIL_ELEMENT_TYPES(DS_JIT_DETAIL_TO)

  Scalar operator-() const { return isFloatingPoint() ? Scalar(-value_.real) : -value_.integer; }

  const ds_jit::abi::Value& raw() const { return value_; }

 private:
  ds_jit::abi::Value value_;
};

std::ostream& operator<<(std::ostream& stream, const Scalar& number);

}  // namespace c10

namespace ds_jit::extension {

// It refers to what it was made from, so it is only ever a parameter.
struct Argument : abi::Value {
  using Kind = abi::Kind;

  static const Argument kAbsent;

  constexpr explicit Argument(const abi::Value& value) : Value(value) {}
  Argument() : Argument(Kind::kEmpty, 0) {}
  Argument(std::nullopt_t /*none*/) : Argument(Kind::kNone, 0) {}
  template <class Number, IfNumber<Number> = 0>
  Argument(Number number) : Value(value_of_number(number)) {}
  Argument(const c10::Scalar& number) : Value(number.raw()) {}
  Argument(std::string_view text) : Argument(Kind::kText, text.data(), text.size()) {}
  Argument(const std::string& text) : Argument(std::string_view(text)) {}
  Argument(const char* text) : Argument(std::string_view(text)) {}

  Argument(c10::ScalarType type) : Argument(Kind::kDType, static_cast<int>(type)) {}
  Argument(c10::TypeMeta type) : Argument(type.toScalarType()) {}
  Argument(c10::Layout layout) : Argument(Kind::kLayout, static_cast<int>(layout)) {}
  Argument(c10::MemoryFormat format) : Argument(Kind::kMemoryFormat, static_cast<int>(format)) {}
  Argument(c10::DeviceType type) : Argument(c10::Device(type)) {}
  Argument(c10::Device device) : Argument(Kind::kDevice, static_cast<int>(device.type())) {
    size = device.index();
  }
  Argument(const c10::TensorOptions& options) : Argument(Kind::kOptions, &options.raw(), 0) {}

  Argument(const at::Tensor& tensor);
  Argument(const handle& object);

  Argument(std::initializer_list<Argument> items)
      : Argument(Kind::kList, items.begin(), items.size()) {
    // As in `{x.sizes()}`.
    if (items.size() == 1 && items.begin()->kind == Kind::kIntegers) *this = *items.begin();
  }
  template <class List,
            std::enable_if_t<std::is_same_v<List, std::initializer_list<int64_t>>, int> = 0>
  Argument(const List& items) : Argument(c10::IntArrayRef(items)) {}
  Argument(c10::IntArrayRef items) : Argument(Kind::kIntegers, items.data(), items.size()) {}
  Argument(c10::ArrayRef<double> items) : Argument(Kind::kReals, items.data(), items.size()) {}
  Argument(at::TensorList items) : Argument(Kind::kTensors, items.data(), items.size()) {}
  template <class Item>
  Argument(const std::vector<Item>& items) : Argument(c10::ArrayRef<Item>(items)) {}
  template <class Item, size_t N>
  Argument(const std::array<Item, N>& items) : Argument(c10::ArrayRef<Item>(items)) {}
  template <class Item, size_t N, std::enable_if_t<std::is_same_v<Item, int64_t>, int> = 0>
  Argument(const Item (&items)[N]) : Argument(c10::IntArrayRef(items)) {}
  template <class Item>
  Argument(const std::optional<Item>& item)
      : Value(item ? Argument(*item) : Argument(std::nullopt)) {}

  Argument(Kind of, const void* items, size_t count) {
    kind = of;
    address = items;
    size = static_cast<abi::Integer>(count);
  }

 private:
  Argument(Kind of, int number) {
    kind = of;
    integer = number;
  }
};

}  // namespace ds_jit::extension
