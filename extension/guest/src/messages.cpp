// The names of dtypes and devices, and the text of errors.

#include <ds_jit/extension/casters.h>

#include <sstream>

namespace ds_jit::extension {

Message::Message() : stream_(new std::ostringstream) {}
Message::~Message() { delete stream_; }
std::string Message::text() const { return static_cast<std::ostringstream*>(stream_)->str(); }
void Message::add_text(std::string_view text) { *stream_ << text; }
void Message::add_signed(long long number) { *stream_ << number; }
void Message::add_unsigned(unsigned long long number) { *stream_ << number; }
void Message::add_real(double number) { *stream_ << number; }
void Message::add_address(const void* address) { *stream_ << address; }

void warn(const std::string& message) { call_helper("warn", {message}); }

void fail_to_convert_scalar() { AT_ERROR("the value cannot be converted without overflow"); }

namespace {
std::string text_of(const Argument& value) {
  return call_helper("make_builtin", {"str", value}).cast<std::string>();
}
}  // namespace

}  // namespace ds_jit::extension

namespace c10 {

using ds_jit::extension::call_helper, ds_jit::extension::text_of;

const char* toString(ScalarType type) {
#define DS_JIT_DETAIL_NAME(name, number, bytes) \
  if (type == k##name) return #name;
  DS_JIT_DETAIL_SCALAR_TYPES(DS_JIT_DETAIL_NAME)
  return "Undefined";
}

size_t elementSize(ScalarType type) {
#define DS_JIT_DETAIL_SIZE(name, number, bytes) \
  if (type == k##name) return bytes;
  DS_JIT_DETAIL_SCALAR_TYPES(DS_JIT_DETAIL_SIZE)
  AT_ERROR("extensions do not know this tensor's dtype; view it as another");
}

bool isFloatingType(ScalarType type) {
  return (type >= kHalf && type <= kDouble) || type == kBFloat16 ||
         (type >= kFloat8_e5m2 && type <= kFloat8_e4m3fnuz);
}

bool isComplexType(ScalarType type) { return type >= kComplexHalf && type <= kComplexDouble; }

bool isIntegralType(ScalarType type, bool include_bool) {
  return type <= kLong || (type >= kUInt16 && type <= kUInt64) || (include_bool && type == kBool);
}

ScalarType get_default_dtype_as_scalartype() {
  return call_helper("get_default_dtype").cast<ScalarType>();
}

Device::Device(const std::string& name) : Device(call_helper("device", {name}).cast<Device>()) {}
std::string Device::str() const { return text_of(*this); }

using Stream = std::ostream;
Stream& operator<<(Stream& stream, ScalarType type) { return stream << toString(type); }
Stream& operator<<(Stream& stream, TypeMeta type) { return stream << type.name(); }
Stream& operator<<(Stream& stream, DeviceType type) { return stream << text_of(type); }
Stream& operator<<(Stream& stream, Device device) { return stream << text_of(device); }
Stream& operator<<(Stream& stream, Layout layout) { return stream << text_of(layout); }
Stream& operator<<(Stream& stream, MemoryFormat format) { return stream << text_of(format); }
Stream& operator<<(Stream& stream, IntArrayRef numbers) { return stream << text_of(numbers); }
Stream& operator<<(Stream& stream, const Scalar& number) { return stream << text_of(number); }
Stream& operator<<(Stream& stream, const TensorOptions& options) {
  return stream << str("TensorOptions(dtype=", options.dtype(), ", device=", options.device(), ")");
}

}  // namespace c10

std::string at::DeprecatedTypeProperties::toString() const {
  return c10::str(is_cuda() ? "CUDA" : "CPU", scalar_type, "Type");
}

std::ostream& at::operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << ds_jit::extension::text_of(tensor);
}
