#include "runtime/launch/arguments.h"

#include <ds_jit/detail/float16.h>

#include <cstring>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "runtime/launch/array.h"

namespace ds_jit::runtime {
namespace {

using jit::Passing;

bool can_stand_for(const Record::Field& field, const detail::Parameter& member, size_t offset) {
  if (field.dtype == DType::kVoid) return member.size <= field.offset + field.bytes;
  const int size = traits_of(member.dtype).size;
  if (traits_of(field.dtype).size != size || (offset - field.offset) % size != 0) return false;
  const bool is_integer = DType::kInt8 <= field.dtype && field.dtype <= DType::kUInt64;
  return field.dtype == member.dtype || (member.writable && is_integer);
}

// Checks one argument against its parameter, and writes it as the kernel expects it.
struct Binder {
  const jit::Parameter& parameter;
  void* slot;
  StructMemory& memory;
  std::string_view kernel;
  size_t position;
  size_t member = 0;  // Counted from 1, if this is a member of a struct.

  const void* operator()(std::nullptr_t) const {
    if (parameter.passing == Passing::kValue) refuse_kind("None");
    if (parameter.passing == Passing::kView) return memory.allocate(parameter.size);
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
    if (parameter.passing == Passing::kValue || counts_structs()) refuse_kind("a tensor");
    if (!takes_elements_of(tensor.dtype)) {
      refuse<TypeError>(format_text("got a tensor of {}; pass one of {}",
                                    traits_of(tensor.dtype).name, traits_of(parameter.dtype).name));
    }
    const bool is_refused = parameter.passing == Passing::kSpan
                                ? !tensor.layout.contiguous()
                                : parameter.passing == Passing::kPointer && !tensor.layout.dense;
    if (is_refused) {
      refuse<ValueError>(
          "got a tensor that is not contiguous; pass a contiguous one, or declare the parameter as "
          "a ds_jit::view");
    }
    if ((reinterpret_cast<std::uintptr_t>(tensor.data) & (parameter.alignment - 1)) != 0) {
      refuse<ValueError>(format_text("got a tensor whose address is not a multiple of {}; clone it",
                                     parameter.alignment));
    }
    if (tensor.read_only && parameter.writable) {
      refuse<ValueError>("got a read-only array; pass a copy, or make the elements const");
    }
    if (parameter.passing == Passing::kView) return store_view(tensor);
    return store_pointer(tensor.data, tensor.length);
  }

  const void* operator()(Bytes bytes) const {
    if (!is_struct() || parameter.size != bytes.size()) {
      refuse_kind(format_text("a struct of {} bytes", bytes.size()));
    }
    return bytes.data();
  }

  const void* operator()(const Record& record) const {
    const void* address = (*this)(record.bytes);
    for (const detail::Parameter& wanted : parameter.members) check_member(wanted, record.fields);
    return address;
  }

  const void* operator()(Members numbers) const {
    if (!is_struct() || !parameter.takes_tuple() || parameter.members.size() != numbers.size()) {
      refuse_kind(format_text("a tuple of {} numbers", numbers.size()));
    }
    std::byte* whole = memory.allocate(parameter.size);
    for (size_t i = 0; i < numbers.size(); ++i) {
      const detail::Parameter& described = parameter.members[i];
      const jit::Parameter alone{{.passing = Passing::kValue, .dtype = described.dtype}};
      std::byte* place = whole + described.size - traits_of(described.dtype).size;
      std::visit(Binder{alone, place, memory, kernel, position, i + 1}, numbers[i]);
    }
    return whole;
  }

 private:
  [[nodiscard]] bool is_struct() const {
    return parameter.passing == Passing::kValue && parameter.dtype == DType::kOther;
  }

  // What a record has in the struct's padding does no harm.
  void check_member(const detail::Parameter& wanted, std::span<const Record::Field> fields) const {
    const DTypeTraits& traits = traits_of(wanted.dtype);
    const size_t offset = wanted.size - traits.size;
    const Record::Field* in_its_place = nullptr;
    for (const Record::Field& field : fields) {
      if (offset < field.offset || offset >= field.offset + field.bytes) continue;
      if (can_stand_for(field, wanted, offset)) return;
      in_its_place = &field;
    }
    refuse<TypeError>(format_text(
        "has a {} at byte {}, where the record has {}; give the record the struct's types and "
        "padding, or pass bytes to have them copied as they are",
        traits.cpp_name, offset,
        in_its_place == nullptr
            ? "no field"
            : format_text("'{}', {} from byte {}", in_its_place->name,
                          traits_of(in_its_place->dtype).name, in_its_place->offset)));
  }

  // The host counts numbers, so it cannot give the size of a span or a view of structs.
  [[nodiscard]] bool counts_structs() const {
    return parameter.passing != Passing::kPointer && parameter.dtype == DType::kOther;
  }

  [[nodiscard]] bool takes_elements_of(DType dtype) const {
    if (parameter.dtype == dtype || !is_number(parameter.dtype)) return true;
    if (dtype == DType::kFloat8) return parameter.dtype == DType::kUInt8;
    // CUDA's complex numbers are the vectors float2 and double2.
    const int size = traits_of(dtype).size;
    return is_complex(dtype) && is_real(parameter.dtype) && parameter.dtype != DType::kBFloat16 &&
           size == 2 * traits_of(parameter.dtype).size &&
           std::cmp_less_equal(size, parameter.alignment);
  }

  const void* store_view(const Tensor& tensor) const {
    const auto [shape, strides] = tensor.axes.read(tensor.axes.source);
    if (shape.rank() != parameter.rank()) {
      refuse<ValueError>(format_text("got a tensor of shape {}; pass one with {} dimensions",
                                     shape.text(), parameter.rank()));
    }
    auto* words = reinterpret_cast<std::int64_t*>(memory.allocate(parameter.size));
    words[0] = reinterpret_cast<std::int64_t>(tensor.data);
    std::ranges::copy(strides.all(), std::ranges::copy(shape.all(), words + 1).out);
    return words;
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

  [[nodiscard]] std::string struct_remedy() const {
    std::string record =
        format_text("pass a NumPy record or a ctypes structure of {} bytes, with the same padding",
                    parameter.size);
    if (!parameter.takes_tuple()) return record;
    const auto type_of = [](const detail::Parameter& each) {
      return traits_of(each.dtype).cpp_name;
    };
    return format_text("{}, or a tuple ({})", record, join(parameter.members, ", ", type_of));
  }

  [[nodiscard]] std::string remedy() const {
    if (parameter.passing != Passing::kValue) {
      if (counts_structs()) return "declare it as a pointer, or as a span of numbers";
      return is_number(parameter.dtype)
                 ? "pass a tensor or None"
                 : "pass a tensor or None, or records as array.view('uint8')";
    }
    switch (parameter.dtype) {
      case DType::kOther:
        return struct_remedy();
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
    fail<Exception>("{}argument {} of {} is {} and {}",
                    member == 0 ? "" : format_text("member {} of ", member), position + 1, kernel,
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
    const void* address =
        std::visit(Binder{parameters[i], &slots_[i], larger_than_slots_, kernel, i}, arguments[i]);
    addresses_[i + 1] = const_cast<void*>(address);  // The driver's interface lacks the const.
    const auto* tensor = std::get_if<Tensor>(&arguments[i]);
    if (tensor != nullptr && parameters[i].writable && tensor->owner != nullptr) {
      written_[written_count_++] = tensor->owner;
    }
  }
}

}  // namespace ds_jit::runtime
