// Devices, dtypes, layouts and memory formats, and the TensorOptions that gathers them.
#pragma once

#include <ds_jit/extension/scalar_type.h>
#include <extension/abi.h>

#include <optional>
#include <string>

namespace c10 {

enum class DeviceType : signed char { CPU = 0, CUDA = 1, Meta = 9 };
enum class Layout : signed char { Strided, Sparse };
enum class MemoryFormat : signed char { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
using DeviceIndex = signed char;

constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kMeta = DeviceType::Meta;
constexpr Layout kStrided = Layout::Strided, kSparse = Layout::Sparse;

class Device {
 public:
  using Type = DeviceType;

  constexpr Device(DeviceType type = kCPU, DeviceIndex index = -1) : type_(type), index_(index) {}
  Device(const std::string& name);

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  bool has_index() const { return index_ >= 0; }
  void set_index(DeviceIndex index) { index_ = index; }
  bool is_cpu() const { return type_ == kCPU; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool is_meta() const { return type_ == kMeta; }
  std::string str() const;

  friend bool operator==(Device a, Device b) { return a.type_ == b.type_ && a.index_ == b.index_; }
  friend bool operator!=(Device a, Device b) { return !(a == b); }

 private:
  DeviceType type_;
  DeviceIndex index_;
};

const char* toString(ScalarType type);
size_t elementSize(ScalarType type);
bool isFloatingType(ScalarType type);
bool isComplexType(ScalarType type);
bool isIntegralType(ScalarType type, bool include_bool = false);
inline bool isReducedFloatingType(ScalarType type) {
  return isFloatingType(type) && elementSize(type) < sizeof(float);
}
inline ScalarType toOpMathType(ScalarType type) {
  return isReducedFloatingType(type) ? kFloat : type;
}

// What Tensor::dtype gives.
class TypeMeta {
 public:
  constexpr TypeMeta(ScalarType type) : type_(type) {}
  template <class Element>
  static TypeMeta Make() {
    return CppTypeToScalarType<Element>::value;
  }

  constexpr operator ScalarType() const { return type_; }
  ScalarType toScalarType() const { return type_; }
  size_t itemsize() const { return elementSize(type_); }
  std::string name() const { return toString(type_); }

 private:
  ScalarType type_;
};

inline ScalarType typeMetaToScalarType(TypeMeta type) { return type; }
inline TypeMeta scalarTypeToTypeMeta(ScalarType type) { return type; }
ScalarType get_default_dtype_as_scalartype();
inline TypeMeta get_default_dtype() { return get_default_dtype_as_scalartype(); }

class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(ScalarType type) { *this = dtype(type); }
  TensorOptions(TypeMeta type) { *this = dtype(type); }
  TensorOptions(Device place) { *this = device(place); }
  TensorOptions(DeviceType place) { *this = device(place); }
  TensorOptions(Layout kind) { *this = layout(kind); }
  TensorOptions(MemoryFormat format) { *this = memory_format(format); }

  TensorOptions dtype(std::optional<ScalarType> type) const { return with(&Raw::dtype, type); }
  template <class Element>
  TensorOptions dtype() const {
    return dtype(CppTypeToScalarType<Element>::value);
  }
  TensorOptions device(Device place) const {
    return with(&Raw::device_type, place.type()).with(&Raw::device_index, place.index());
  }
  TensorOptions device(const char* name) const { return device(Device(name)); }
  TensorOptions device(DeviceType type, DeviceIndex index) const {
    return device(Device(type, index));
  }
  TensorOptions device_index(DeviceIndex index) const { return device(kCUDA, index); }
  TensorOptions layout(Layout kind) const { return with(&Raw::layout, kind); }
  TensorOptions requires_grad(bool wanted) const { return with(&Raw::requires_grad, wanted); }
  TensorOptions pinned_memory(bool wanted) const { return with(&Raw::pinned_memory, wanted); }
  TensorOptions memory_format(std::optional<MemoryFormat> format) const {
    return with(&Raw::memory_format, format);
  }

  bool has_dtype() const { return raw_.dtype >= 0; }
  bool has_device() const { return raw_.device_type >= 0; }
  TypeMeta dtype() const {
    return has_dtype() ? static_cast<ScalarType>(raw_.dtype) : get_default_dtype_as_scalartype();
  }
  Device device() const {
    return has_device() ? Device(static_cast<DeviceType>(raw_.device_type), raw_.device_index)
                        : Device();
  }
  Layout layout() const { return raw_.layout > 0 ? kSparse : kStrided; }
  bool requires_grad() const { return raw_.requires_grad > 0; }
  bool pinned_memory() const { return raw_.pinned_memory > 0; }

  const ds_jit::abi::Options& raw() const { return raw_; }

 private:
  using Raw = ds_jit::abi::Options;

  template <class Setting>
  TensorOptions with(signed char Raw::* member, Setting value) const {
    TensorOptions changed = *this;
    changed.raw_.*member = static_cast<signed char>(value);
    return changed;
  }
  template <class Setting>
  TensorOptions with(signed char Raw::* member, std::optional<Setting> value) const {
    return value ? with(member, *value) : with(member, -1);
  }

  Raw raw_;
};

inline TensorOptions dtype(ScalarType type) { return type; }
template <class Element>
TensorOptions dtype() {
  return TensorOptions().dtype<Element>();
}
inline TensorOptions device(Device place) { return place; }
inline TensorOptions layout(Layout kind) { return kind; }
inline TensorOptions requires_grad(bool wanted = true) {
  return TensorOptions().requires_grad(wanted);
}

}  // namespace c10

namespace caffe2 {
using c10::TypeMeta;
}

namespace torch {
using Dtype = ScalarType;
constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr Dtype kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr Dtype kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
}  // namespace torch
