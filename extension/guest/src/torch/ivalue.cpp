#include <ATen/core/ivalue.h>

namespace c10 {
namespace {

template <class Kind>
const Kind& content_as(const IValue::Content& content, const char* wanted) {
  constexpr const char* kNames[] = {"None",   "Tensor", "number",   "String",
                                    "Device", "List",   "Generator"};
  TORCH_CHECK(std::holds_alternative<Kind>(content), "Expected ", wanted, " but got ",
              kNames[content.index()])
  return *std::get_if<Kind>(&content);
}

}  // namespace

IValue::IValue(at::Tensor tensor) : content_(std::move(tensor)) {}
IValue::IValue(const Scalar& number) : content_(number) {}
IValue::IValue(std::string text) : content_(std::in_place_type<std::string>, std::move(text)) {}
IValue::IValue(Device device) : content_(device) {}
IValue::IValue(at::Generator generator) : content_(std::move(generator)) {}
IValue::IValue(std::vector<IValue> items, bool is_tuple)
    : content_(Items{std::make_shared<std::vector<IValue>>(std::move(items)), is_tuple}) {}

IValue::IValue(const IValue& other) = default;
IValue::IValue(IValue&& other) noexcept = default;
IValue::~IValue() = default;

IValue& IValue::operator=(IValue other) noexcept {
  content_ = std::move(other.content_);
  return *this;
}

bool IValue::isTensor() const { return std::holds_alternative<at::Tensor>(content_); }
bool IValue::isScalar() const { return std::holds_alternative<Scalar>(content_); }
bool IValue::isString() const { return std::holds_alternative<std::string>(content_); }
bool IValue::isDevice() const { return std::holds_alternative<Device>(content_); }
bool IValue::isList() const { return std::holds_alternative<Items>(content_) && !isTuple(); }

bool IValue::isTuple() const {
  const auto* items = std::get_if<Items>(&content_);
  return items != nullptr && items->is_tuple;
}

const at::Tensor& IValue::toTensor() const { return content_as<at::Tensor>(content_, "Tensor"); }
Scalar IValue::toScalar() const { return content_as<Scalar>(content_, "a number"); }
const std::string& IValue::toStringRef() const {
  return content_as<std::string>(content_, "String");
}
Device IValue::toDevice() const { return content_as<Device>(content_, "Device"); }
at::Generator IValue::toGenerator() const {
  return content_as<at::Generator>(content_, "Generator");
}
ArrayRef<IValue> IValue::toListRef() const { return *content_as<Items>(content_, "List").values; }

int64_t IValue::toInt() const {
  TORCH_CHECK(isInt(), "Expected Int")
  return toScalar().toLong();
}

double IValue::toDouble() const {
  TORCH_CHECK(isDouble(), "Expected Double")
  return toScalar().toDouble();
}

bool IValue::toBool() const {
  TORCH_CHECK(isBool(), "Expected Bool")
  return toScalar().toBool();
}

}  // namespace c10
