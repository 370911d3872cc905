// at::Tensor: a reference to a Python tensor, with a copy of its shape.
#pragma once

#include <ds_jit/extension/accessors.h>
#include <ds_jit/extension/function_list.h>
#include <ds_jit/extension/object.h>

#include <tuple>

namespace ds_jit::extension {

// Advances whenever Python may have changed a tensor's shape or memory.
extern unsigned long epoch;

struct TensorState {
  abi::Object* object;  // First, for abi::Kind::kTensors.
  long references = 1;
  unsigned long epoch_of_facts = 0;
  bool has_lent_axes = false;
  abi::TensorFacts facts;
};

}  // namespace ds_jit::extension

namespace at {

using AtenArgument = const ds_jit::extension::Argument&;
using TensorPair = std::tuple<Tensor, Tensor>;

// What the old Tensor::type gives.
struct DeprecatedTypeProperties {
  ScalarType scalarType() const { return scalar_type; }
  bool is_cuda() const { return place.is_cuda(); }
  DeviceType device_type() const { return place.type(); }
  TensorOptions options() const { return TensorOptions(scalar_type).device(place.type()); }
  std::string toString() const;
  bool operator==(const DeprecatedTypeProperties& other) const {
    return scalar_type == other.scalar_type && place.type() == other.place.type();
  }
  bool operator!=(const DeprecatedTypeProperties& other) const { return !(*this == other); }

  ScalarType scalar_type;
  Device place;
};

class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(ds_jit::extension::object tensor);  // None gives an undefined one.
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  ~Tensor();

  Tensor& operator=(const Tensor& other) & noexcept;
  Tensor& operator=(Tensor&& other) & noexcept;
  // As in `x[0] = y`, which writes the elements.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Tensor& operator=(const Tensor& other) && { return copy_(other); }
  Tensor& operator=(const Scalar& number) && { return fill_(number); }

  bool defined() const { return state_ != nullptr; }
  void reset() { *this = Tensor(); }
  bool is_same(const Tensor& other) const { return python().is(other.python()); }
  ds_jit::extension::handle python() const {
    return ds_jit::extension::handle(state_ ? state_->object : nullptr);
  }

  int64_t dim() const { return facts().rank; }
  int64_t ndimension() const { return dim(); }
  int64_t numel() const { return defined() ? facts().elements : 0; }
  IntArrayRef sizes() const { return axes(facts().sizes); }
  IntArrayRef strides() const { return axes(facts().strides); }
  int64_t size(int64_t axis) const { return facts().sizes[wrapped(axis)]; }
  int64_t stride(int64_t axis) const { return facts().strides[wrapped(axis)]; }
  int64_t storage_offset() const;
  int64_t element_size() const { return static_cast<int64_t>(itemsize()); }
  size_t itemsize() const { return elementSize(scalar_type()); }
  size_t nbytes() const { return numel() * itemsize(); }

  ScalarType scalar_type() const { return static_cast<ScalarType>(facts().dtype); }
  TypeMeta dtype() const { return scalar_type(); }
  Device device() const { return {static_cast<DeviceType>(facts().device_type), get_device()}; }
  DeviceIndex get_device() const { return facts().device_index; }
  Layout layout() const { return facts().is_strided ? kStrided : kSparse; }
  TensorOptions options() const { return TensorOptions(dtype()).device(device()).layout(layout()); }
  DeprecatedTypeProperties type() const { return {scalar_type(), device()}; }
  std::string toString() const { return type().toString(); }

  bool is_cpu() const { return defined() && device().is_cpu(); }
  bool is_cuda() const { return defined() && device().is_cuda(); }
  bool is_meta() const { return defined() && device().is_meta(); }
  bool is_sparse() const { return defined() && layout() == kSparse; }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_complex() const { return isComplexType(scalar_type()); }
  bool is_pinned() const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  bool is_non_overlapping_and_dense() const;
  MemoryFormat suggest_memory_format() const;

  // With a type, these throw unless it is the tensor's.
  void* data_ptr() const;
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return data_ptr(); }
  template <class Element>
  Element* data_ptr() const {
    return static_cast<Element*>(data_of_type(CppTypeToScalarType<Element>::value));
  }
  template <class Element>
  Element* data() const {
    return data_ptr<Element>();
  }
  template <class Element>
  Element* mutable_data_ptr() const {
    return data_ptr<Element>();
  }
  template <class Element>
  const Element* const_data_ptr() const {
    return data_ptr<Element>();
  }

  template <class Element, size_t N>
  TensorAccessor<Element, N> accessor() const& {
    require_rank(N);
    return {data_ptr<Element>(), sizes().data(), strides().data()};
  }
  template <class Element, size_t N, template <class> class Traits = DefaultPtrTraits,
            class Index = int64_t>
  GenericPackedTensorAccessor<Element, N, Traits, Index> packed_accessor() const {
    require_rank(N);
    return {data_ptr<Element>(), sizes().data(), strides().data()};
  }
  template <class Element, size_t N, template <class> class Traits = DefaultPtrTraits>
  auto packed_accessor32() const {
    TORCH_CHECK(numel() <= INT32_MAX, "the tensor is too large for packed_accessor32")
    return packed_accessor<Element, N, Traits, int32_t>();
  }
  template <class Element, size_t N, template <class> class Traits = DefaultPtrTraits>
  auto packed_accessor64() const {
    return packed_accessor<Element, N, Traits>();
  }

  Scalar item() const;
  template <class Number>
  Number item() const {
    return item().to<Number>();
  }

  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }
  Tensor toType(ScalarType type) const { return to(type); }
  Tensor pin_memory() const;
  Tensor data() const;

  Tensor operator[](int64_t index) const { return select(0, index); }
  Tensor operator[](const Tensor& index) const { return select(0, index.item<int64_t>()); }
  Tensor index(AtenArgument indices) const;
  Tensor& index_put_(AtenArgument indices, AtenArgument values, bool accumulate = false) const;

  bool requires_grad() const;
  Tensor& requires_grad_(bool wanted = true) const;
  Tensor& set_requires_grad(bool wanted) const { return requires_grad_(wanted); }
  Tensor grad() const;
  void backward() const { backward(Tensor()); }
  void backward(const Tensor& gradient) const;

#define DS_JIT_DETAIL_DEFINE_METHOD(Result, name) Result name(DS_JIT_DETAIL_FEW) const;
  DS_JIT_DETAIL_ATEN_METHODS
#undef DS_JIT_DETAIL_DEFINE_METHOD

  // Along an axis, these also give the indices.
  Tensor max() const;
  Tensor min() const;
  Tensor median() const;
  Tensor max(const Tensor& other) const { return maximum(other); }
  Tensor min(const Tensor& other) const { return minimum(other); }
  TensorPair max(int64_t axis, bool keep = false) const;
  TensorPair min(int64_t axis, bool keep = false) const;
  TensorPair median(int64_t axis, bool keep = false) const;

 private:
  const ds_jit::abi::TensorFacts& facts() const {
    if (state_ == nullptr || __atomic_load_n(&state_->epoch_of_facts, __ATOMIC_ACQUIRE) !=
                                 __atomic_load_n(&ds_jit::extension::epoch, __ATOMIC_RELAXED)) {
      read_facts();
    }
    return state_->facts;
  }
  IntArrayRef axes(const ds_jit::abi::Integer* values) const {
    __atomic_store_n(&state_->has_lent_axes, true, __ATOMIC_RELAXED);
    return {reinterpret_cast<const int64_t*>(values), static_cast<size_t>(state_->facts.rank)};
  }
  int64_t wrapped(int64_t axis) const {
    const int64_t rank = state_->facts.rank;
    if (axis < -rank || axis >= rank) fail_for_axis(axis);
    return axis < 0 ? axis + rank : axis;
  }

  void read_facts() const;
  [[noreturn]] void fail_for_axis(int64_t axis) const;
  void require_rank(size_t rank) const;
  void* data_of_type(ScalarType type) const;

  ds_jit::extension::TensorState* state_ = nullptr;
};

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace at

inline ds_jit::extension::Argument::Argument(const at::Tensor& tensor)
    : Argument(tensor.python()) {}
