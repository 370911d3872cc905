#include "runtime/launch/arguments.h"

#include <ds_jit/detail/float16.h>

#include <cstring>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace ds_jit::runtime {
namespace {

using jit::Passing;

// Checks one argument against its parameter, and writes it as the kernel expects it.
struct Binder {
  const jit::Parameter& parameter;
  void* slot;
  std::string_view kernel;
  size_t position;

  const void* operator()(std::nullptr_t) const {
    if (parameter.passing == Passing::kValue) refuse_kind("None");
    return store_pointer(nullptr, 0);
  }

  const void* operator()(bool value) const { return (*this)(std::int64_t{value ? 1 : 0}); }

  template <std::integral Integer>
  const void* operator()(Integer value) const {
    switch (parameter.passing == Passing::kValue ? parameter.dtype : DType::kOther) {
      case DType::kBool:
        if (value != 0 && value != 1) refuse<ValueError>(format_text("got {}; pass a bool", value));
        return store(value == 1);
        // clang-format off
      case DType::kInt8: return store_in_range<std::int8_t>(value);
      case DType::kInt16: return store_in_range<std::int16_t>(value);
      case DType::kInt32: return store_in_range<std::int32_t>(value);
      case DType::kInt64: return store_in_range<std::int64_t>(value);
      case DType::kUInt8: return store_in_range<std::uint8_t>(value);
      case DType::kUInt16: return store_in_range<std::uint16_t>(value);
      case DType::kUInt32: return store_in_range<std::uint32_t>(value);
      case DType::kUInt64: return store_in_range<std::uint64_t>(value);
      // clang-format on
      default:
        return store_real(static_cast<double>(value), "an int");
    }
  }

  const void* operator()(double value) const { return store_real(value, "a float"); }

  const void* operator()(const Tensor& tensor) const {
    if (parameter.passing == Passing::kValue || is_span_of_structs()) refuse_kind("a tensor");
    const bool takes_any = parameter.dtype == DType::kVoid || parameter.dtype == DType::kOther;
    if (parameter.dtype != tensor.dtype && !takes_any) {
      refuse<TypeError>(format_text("got a tensor of {}; pass one of {}",
                                    traits_of(tensor.dtype).name, traits_of(parameter.dtype).name));
    }
    if (!tensor.layout.contiguous()) {
      refuse<ValueError>("got a tensor that is not contiguous; pass a contiguous one");
    }
    if ((reinterpret_cast<std::uintptr_t>(tensor.data) & (parameter.alignment - 1)) != 0) {
      refuse<ValueError>(format_text("got a tensor whose address is not a multiple of {}; clone it",
                                     parameter.alignment));
    }
    if (tensor.read_only && parameter.writable) {
      refuse<ValueError>("got a read-only array; pass a copy, or make the elements const");
    }
    return store_pointer(tensor.data, tensor.length);
  }

  const void* operator()(Bytes bytes) const {
    if (parameter.passing != Passing::kValue || parameter.size != bytes.size()) {
      refuse_kind(format_text("a struct of {} bytes", bytes.size()));
    }
    return bytes.data();
  }

 private:
  [[nodiscard]] bool is_span_of_structs() const {
    return parameter.passing == Passing::kSpan && parameter.dtype == DType::kOther;
  }

  template <class Value>
  const void* store(const Value& value) const {
    return std::memcpy(slot, &value, sizeof(value));
  }

  // A span starts with its pointer, so this serves both.
  const void* store_pointer(void* data, std::int64_t length) const {
    return store(std::array{reinterpret_cast<std::int64_t>(data), length});
  }

  template <class Narrow, class Wide>
  const void* store_in_range(Wide value) const {
    if (!std::in_range<Narrow>(value)) {
      refuse<ValueError>(format_text("got {}, which does not fit; use a wider type", value));
    }
    return store(static_cast<Narrow>(value));
  }

  const void* store_real(double value, std::string_view given) const {
    if (parameter.passing == Passing::kValue) {
      if (parameter.dtype == DType::kFloat32) return store(static_cast<float>(value));
      if (parameter.dtype == DType::kFloat64) return store(value);
      if (parameter.dtype == DType::kFloat16) return store(half(static_cast<float>(value)));
      if (parameter.dtype == DType::kBFloat16) return store(bfloat16(static_cast<float>(value)));
    }
    refuse_kind(given);
  }

  [[nodiscard]] std::string_view remedy() const {
    if (parameter.passing != Passing::kValue) {
      return is_span_of_structs() ? "declare it as a pointer, or as a span of numbers"
                                  : "pass a tensor or None";
    }
    switch (parameter.dtype) {
      case DType::kOther:
        return "declare it as a number, bool, enum, pointer or span";
      case DType::kFloat16:
      case DType::kBFloat16:
      case DType::kFloat32:
      case DType::kFloat64:
        return "pass a number";
      default:
        return "pass an int";
    }
  }

  [[noreturn]] void refuse_kind(std::string_view given) const {
    refuse<TypeError>(format_text("got {}; {}", given, remedy()));
  }

  template <class Exception>
  [[noreturn]] void refuse(std::string_view problem) const {
    fail<Exception>("argument {} of {} is {} and {}", position + 1, kernel,
                    jit::type_name(parameter), problem);
  }
};

}  // namespace

std::optional<Device> device_of(std::span<const Argument> arguments, std::string_view kernel) {
  std::optional<Device> device;
  for (size_t position = 0; position < arguments.size(); ++position) {
    const auto* tensor = std::get_if<Tensor>(&arguments[position]);
    if (tensor == nullptr) continue;
    if (device && *device != tensor->device) {
      fail<ValueError>(
          "argument {} of {} is on {} and an earlier one is on {}; move the tensors to "
          "one device",
          position + 1, kernel, tensor->device.name(), device->name());
    }
    device = tensor->device;
  }
  return device;
}

BoundArguments::BoundArguments(std::span<const jit::Parameter> parameters,
                               std::span<const Argument> arguments, std::string_view kernel)
    : count_(arguments.size()) {
  if (arguments.size() != parameters.size()) {
    fail<TypeError>("{} takes {} arguments ({}) and got {}", kernel, parameters.size(),
                    join(parameters, ", ", jit::type_name), arguments.size());
  }
  if (arguments.size() > kMaxArguments) {
    fail<ValueError>("{} has {} parameters and the limit is {}; pass some in a tensor", kernel,
                     arguments.size(), kMaxArguments);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const void* address = std::visit(Binder{parameters[i], &slots_[i], kernel, i}, arguments[i]);
    addresses_[i + 1] = const_cast<void*>(address);  // The driver's interface lacks the const.
    const auto* tensor = std::get_if<Tensor>(&arguments[i]);
    if (tensor != nullptr && parameters[i].writable && tensor->owner != nullptr) {
      written_[written_count_++] = tensor->owner;
    }
  }
}

}  // namespace ds_jit::runtime
