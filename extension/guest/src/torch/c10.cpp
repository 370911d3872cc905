// What c10's headers of plain types and containers leave to libc10.

#include <ATen/ATen.h>

#include <charconv>

#include "python_side.h"

namespace c10 {

using ds_jit::extension::ask;

// Small vectors. The first element's address tells whether the items still lie inside the vector.

template <class Size>
void* SmallVectorBase<Size>::mallocForGrow(size_t least, size_t item_bytes, size_t& capacity) {
  if (least > SizeTypeMax() || Capacity == SizeTypeMax()) {
    throw std::length_error("a SmallVector cannot grow that large");
  }
  capacity = std::clamp<size_t>((2 * size_t{Capacity}) + 1, least, SizeTypeMax());
  void* const memory = std::malloc(capacity * item_bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

template <class Size>
void SmallVectorBase<Size>::grow_pod(const void* first, size_t least, size_t item_bytes) {
  size_t capacity = 0;
  void* const memory = mallocForGrow(least, item_bytes, capacity);
  memcpy(memory, BeginX, size() * item_bytes);
  if (BeginX != first) std::free(BeginX);
  BeginX = memory;
  Capacity = capacity;
}

template class SmallVectorBase<uint32_t>;
template class SmallVectorBase<uint64_t>;

// Devices

namespace {

// In the order of DeviceType.
constexpr std::string_view kDeviceNames[] = {
    "cpu",  "cuda", "mkldnn", "opengl", "opencl", "ideep", "hip",
    "fpga", "maia", "xla",    "vulkan", "metal",  "xpu",   "mps",
    "meta", "hpu",  "ve",     "lazy",   "ipu",    "mtia",  "privateuseone"};
static_assert(std::size(kDeviceNames) ==
              static_cast<size_t>(DeviceType::COMPILE_TIME_MAX_DEVICE_TYPES));
static_assert(kDeviceNames[static_cast<int>(kMeta)] == "meta");

}  // namespace

bool isValidDeviceType(DeviceType type) {
  return static_cast<size_t>(type) < std::size(kDeviceNames);
}

std::string DeviceTypeName(DeviceType type, bool lower_case) {
  TORCH_CHECK(isValidDeviceType(type), "Unknown device: ", static_cast<int>(type))
  std::string name(kDeviceNames[static_cast<int>(type)]);
  if (!lower_case) std::ranges::transform(name, name.begin(), toupper);
  return name;
}

Device::Device(const std::string& text) : Device(kCPU) {
  const size_t colon = text.find(':');
  const auto* const name = std::ranges::find(kDeviceNames, text.substr(0, colon));
  TORCH_CHECK(name != std::end(kDeviceNames), "Invalid device string: '", text, "'")
  type_ = static_cast<DeviceType>(name - kDeviceNames);
  if (colon == std::string::npos) return;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + colon + 1, last, index_);
  TORCH_CHECK(error == std::errc() && end == last && index_ >= 0, "Invalid device string: '", text,
              "'")
}

std::string Device::str() const {
  return DeviceTypeName(type(), true) + (has_index() ? ":" + std::to_string(index()) : "");
}

// Dtypes

void set_default_dtype(caffe2::TypeMeta type) { ask("set_default_dtype", type.toScalarType()); }
ScalarType get_default_dtype_as_scalartype() { return ask<ScalarType>("get_default_dtype"); }

// NOLINTBEGIN(readability-const-return-type): as c10 declares them.
const caffe2::TypeMeta get_default_dtype() {
  return scalarTypeToTypeMeta(get_default_dtype_as_scalartype());
}
const caffe2::TypeMeta get_default_complex_dtype() {
  return scalarTypeToTypeMeta(toComplexType(get_default_dtype_as_scalartype()));
}
// NOLINTEND(readability-const-return-type)

ScalarType promoteTypes(ScalarType a, ScalarType b) {
  if (a == ScalarType::Undefined || b == ScalarType::Undefined) return ScalarType::Undefined;
  return a == b ? a : at::promote_types(a, b);
}

// Numbers

Scalar Scalar::operator-() const {
  TORCH_CHECK(!isBoolean(), "torch boolean negative, the `-` operator, is not supported.")
  if (isComplex()) return -toComplexDouble();
  return isFloatingPoint() ? Scalar(-toDouble()) : Scalar(-toLong());
}
Scalar Scalar::conj() const { return isComplex() ? Scalar(std::conj(toComplexDouble())) : *this; }
Scalar Scalar::log() const {
  return isComplex() ? Scalar(std::log(toComplexDouble())) : Scalar(std::log(toDouble()));
}

namespace detail {

template <class Whole>
Whole maybe_wrap_dim_slow(Whole axis, Whole rank, bool wrap_scalar) {
  TORCH_CHECK_INDEX(rank >= 0, "Rank cannot be negative but got ", rank)
  TORCH_CHECK_INDEX(rank > 0 || wrap_scalar, "Dimension specified as ", axis,
                    " but tensor has no dimensions")
  TORCH_CHECK_INDEX(rank == 0, "Dimension out of range (expected to be in range of [", -rank, ", ",
                    rank - 1, "], but got ", axis, ")")
  return maybe_wrap_dim(axis, Whole(1), false);
}
template int64_t maybe_wrap_dim_slow(int64_t, int64_t, bool);
template SymInt maybe_wrap_dim_slow(SymInt, SymInt, bool);

void report_narrowing_overflow(const char* type) {
  throw std::runtime_error(
      str("value cannot be safely converted without overflow: ", type ? type : ""));
}

void deleteNothing(void* /*memory*/) {}

}  // namespace detail

// Allocators

bool Allocator::is_simple_data_ptr(const DataPtr& pointer) const {
  return pointer.get() == pointer.get_context();
}

void Allocator::default_copy_data(void* to, const void* from, size_t bytes) const {
  memcpy(to, from, bytes);
}

}  // namespace c10

namespace caffe2 {
namespace {

template <class Element>
constexpr std::string_view name_as_gcc_gives_it() {
  if (std::is_same_v<Element, int16_t>) return "short int";
  if (std::is_same_v<Element, int64_t>) return "long int";
  if (std::is_same_v<Element, uint16_t>) return "short unsigned int";
  if (std::is_same_v<Element, uint64_t>) return "long unsigned int";
  return c10::util::get_fully_qualified_type_name<Element>();
}

}  // namespace

detail::TypeMetaData* TypeMeta::typeMetaDatas() {
#define DS_JIT_DETAIL_FACTS(Element, name)                                           \
  detail::TypeMetaData(sizeof(Element), nullptr, nullptr, nullptr, nullptr, nullptr, \
                       TypeIdentifier::Get<Element>(), name_as_gcc_gives_it<Element>()),
  static detail::TypeMetaData facts[c10::NumScalarTypes] = {
      AT_FORALL_SCALAR_TYPES_WITH_COMPLEX_AND_QINTS(DS_JIT_DETAIL_FACTS)};
#undef DS_JIT_DETAIL_FACTS
  return facts;
}

void TypeMeta::error_unsupported_typemeta(TypeMeta /*type*/) {
  TORCH_CHECK(false, "this TypeMeta is no dtype")
}

}  // namespace caffe2

namespace at {

DeprecatedTypePropertiesRegistry::DeprecatedTypePropertiesRegistry() {
  for (const int backend : c10::irange(static_cast<int>(Backend::NumOptions))) {
    for (const int type : c10::irange(static_cast<int>(ScalarType::NumOptions))) {
      registry[backend][type] = std::make_unique<DeprecatedTypeProperties>(
          static_cast<Backend>(backend), static_cast<ScalarType>(type));
    }
  }
}

DeprecatedTypeProperties& DeprecatedTypePropertiesRegistry::getDeprecatedTypeProperties(
    Backend backend, ScalarType type) const {
  return *registry[static_cast<int>(backend)][static_cast<int>(type)];
}

DeprecatedTypePropertiesRegistry& globalDeprecatedTypePropertiesRegistry() {
  static auto& all = *new DeprecatedTypePropertiesRegistry;
  return all;
}

}  // namespace at
