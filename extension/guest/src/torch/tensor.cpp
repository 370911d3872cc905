// The members of at::Tensor, and of its TensorImpl and Storage, that are no operators.

#include <ATen/ATen.h>

#include <algorithm>

#include "exported.h"
#include "python_side.h"

namespace c10 {

using namespace ds_jit;
using namespace ds_jit::extension;

struct TensorImpl::Lent {
  Storage storage;
  at::Tensor grad, base;
};

[[clang::no_destroy]] constinit UndefinedTensorImpl UndefinedTensorImpl::instance;

namespace {

// For a tensor that torch's C interface does not describe.
abi::TensorFacts facts_through_python(const TensorImpl& tensor) {
  const auto [sizes, strides, rank, elements, offset, dtype, layout, device] = ask<
      std::tuple<uintptr_t, uintptr_t, int64_t, int64_t, int64_t, ScalarType, Layout, std::string>>(
      "facts_of", tensor);
  const Device place(device);
  return {reinterpret_cast<const void*>(sizes),
          reinterpret_cast<const void*>(strides),
          rank,
          elements,
          offset,
          static_cast<int>(dtype),
          static_cast<int>(layout),
          static_cast<int>(place.type()),
          place.index()};
}

constexpr int64_t kNoElements = 0;
constexpr abi::TensorFacts kFactsOfUndefined{.sizes = &kNoElements,
                                             .rank = 1,
                                             .dtype = static_cast<int>(ScalarType::Undefined),
                                             .device_type = -1};

// Whether the axes, from the fastest to the slowest, fill the memory without gaps.
template <class Axes>
bool is_dense_in_order(IntArrayRef sizes, IntArrayRef strides, const Axes& axes) {
  int64_t expected = 1;
  for (const auto axis : axes) {
    if (sizes[axis] != 1 && strides[axis] != expected) return false;
    expected *= sizes[axis];
  }
  return true;
}

}  // namespace

TensorImpl::~TensorImpl() {
  abi::ds_jit_drop_tensor(&handle_);
  delete lent_;
}

// Another thread may be reading the facts. It sees no change unless the tensor has changed.
void TensorImpl::read_facts() const {
  if (handle_ == nullptr) {
    facts_ = kFactsOfUndefined;
  } else if (!abi::ds_jit_describe_tensor(&handle_, &facts_)) {
    facts_ = facts_through_python(*this);
  }
  __atomic_store_n(&epoch_of_facts_, __atomic_load_n(&epoch, __ATOMIC_RELAXED), __ATOMIC_RELEASE);
}

void TensorImpl::read_data() const {
  TORCH_CHECK(handle_ != nullptr, "Cannot access data pointer of Tensor that doesn't have storage")
  if (layout() != kStrided || !abi::ds_jit_find_tensor_data(&handle_, &data_)) {
    data_ = reinterpret_cast<void*>(ask<uintptr_t>("address_of", *this));
  }
  __atomic_store_n(&epoch_of_data_, __atomic_load_n(&epoch, __ATOMIC_RELAXED), __ATOMIC_RELEASE);
}

void TensorImpl::check_data_of_type(ScalarType type) const {
  const ScalarType own = scalar_type();
  TORCH_CHECK(own == type || (isQIntType(own) && toUnderlying(own) == type),
              "expected scalar type ", type, " but found ", own)
  TORCH_CHECK(data_ != nullptr || numel() == 0,
              "the tensor has no memory: it is a meta or a fake one, or its storage was freed")
}

void TensorImpl::fail_for_lack_of(const char* what) const {
  TORCH_CHECK(false, handle_ == nullptr ? "an undefined tensor" : "a tensor of this layout",
              " has no ", what)
}

bool TensorImpl::is_contiguous(MemoryFormat format) const {
  if (handle_ == nullptr) return format == MemoryFormat::Contiguous;
  if (layout() != kStrided || is_nested()) return ask<bool>("is_contiguous", *this, format);
  if (format == MemoryFormat::ChannelsLast) {
    return dim() == 4 && is_dense_in_order(sizes(), strides(), std::array{1, 3, 2, 0});
  }
  if (format == MemoryFormat::ChannelsLast3d) {
    return dim() == 5 && is_dense_in_order(sizes(), strides(), std::array{1, 4, 3, 2, 0});
  }
  return at::geometry_is_contiguous(sizes(), strides());
}

bool TensorImpl::is_non_overlapping_and_dense() const {
  std::vector<int64_t> axes(dim());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](int64_t axis) { return strides()[axis]; });
  return numel() == 0 || is_dense_in_order(sizes(), strides(), axes);
}

Backend TensorImpl::backend() const {
  if (handle_ == nullptr) return Backend::Undefined;
  return dispatchKeyToBackend(computeDispatchKey(scalar_type(), layout(), device()));
}

bool TensorImpl::flag(const char* name) const {
  return handle_ != nullptr && member<bool>(*this, name);
}

bool TensorImpl::requires_grad() const {
  static Exported direct("_ZNK3c1010TensorImpl13requires_gradEv");
  return handle_ != nullptr && direct.is_there() ? direct.call<bool>(handle_)
                                                 : flag("requires_grad");
}

void TensorImpl::set_requires_grad(bool wanted) {
  static Exported direct("_ZNK2at10TensorBase14requires_grad_Eb");
  if (handle_ == nullptr || !direct.is_there()) return member(*this, "requires_grad_", wanted);
  direct.call(static_cast<const void*>(&handle_), wanted);
}

bool TensorImpl::has_storage() const { return ask<bool>("has_storage", *this); }

// Its users hold the GIL.
TensorImpl::Lent& TensorImpl::lent() const {
  if (lent_ == nullptr) lent_ = new Lent;
  return *lent_;
}

const Storage& TensorImpl::storage() const {
  const InTorch inside;
  auto now = member<Storage>(*this, "untyped_storage");
  if (!now.is_alias_of(lent().storage)) lent().storage = std::move(now);
  return lent().storage;
}

const at::Tensor& TensorImpl::grad() const {
  const InTorch inside;
  return lent().grad = member<IValue>(*this, "grad").to<at::Tensor>();
}

void* Storage::mutable_data() const {
  return reinterpret_cast<void*>(member<uintptr_t>(storage_, "data_ptr"));
}
size_t Storage::nbytes() const { return member<size_t>(storage_, "nbytes"); }
bool Storage::resizable() const { return member<bool>(storage_, "resizable"); }
Device Storage::device() const { return member<Device>(storage_, "device"); }

bool Storage::is_alias_of(const Storage& other) const {
  return *this && other &&
         member<uintptr_t>(storage_, "_cdata") == member<uintptr_t>(other.storage_, "_cdata");
}

const DataPtr& Storage::data_ptr() const {
  const InTorch inside;
  if (!pointer_) pointer_ = std::make_shared<DataPtr>();
  return *pointer_ = DataPtr(mutable_data(), device());
}

}  // namespace c10

namespace at {

using namespace ds_jit::extension;

bool geometry_is_contiguous(IntArrayRef sizes, IntArrayRef strides) {
  bool is_dense = true;
  int64_t expected = 1;
  for (size_t axis = sizes.size(); axis-- > 0; expected *= sizes[axis]) {
    is_dense = is_dense && (sizes[axis] == 1 || strides[axis] == expected);
  }
  return is_dense || expected == 0;
}

void share_memory_(TensorBase& tensor) { member(Tensor(tensor), "share_memory_"); }
const TensorBase& get_tensor_base(const Tensor& tensor) { return tensor; }

void TensorBase::enforce_invariants() {}  // A TensorImpl cannot break them.

std::string TensorBase::toString() const {
  return DeprecatedTypeProperties(impl_->backend(), scalar_type()).toString();
}

TensorBase TensorBase::__dispatch_contiguous(MemoryFormat format) const {
  return Tensor(*this).__dispatch_contiguous(format);
}
TensorBase TensorBase::to(TensorOptions options, bool non_blocking, bool copy,
                          std::optional<MemoryFormat> format) const {
  return Tensor(*this).to(options, non_blocking, copy, format);
}
const TensorBase& TensorBase::fill_(const Scalar& value) const {
  return Tensor(*this).fill_(value), *this;
}
const TensorBase& TensorBase::zero_() const { return Tensor(*this).zero_(), *this; }

bool TensorBase::is_leaf() const { return !defined() || impl_->flag("is_leaf"); }
bool TensorBase::is_view() const { return impl_->flag("_is_view"); }
bool TensorBase::retains_grad() const { return impl_->flag("retains_grad"); }
int64_t TensorBase::output_nr() const { return member<int64_t>(*impl_, "output_nr"); }
int64_t TensorBase::_version() const { return member<int64_t>(*impl_, "_version"); }
TensorBase TensorBase::data() const { return variable_data(); }
TensorBase TensorBase::variable_data() const { return member<Tensor>(*impl_, "data"); }
TensorBase TensorBase::tensor_data() const { return Tensor(*this).detach(); }
void TensorBase::retain_grad() const { member(*impl_, "retain_grad"); }
void TensorBase::set_data(const TensorBase& data) const { ask("set_data", *impl_, *data.impl_); }

const TensorBase& TensorBase::requires_grad_(bool wanted) const {
  return impl_->set_requires_grad(wanted), *this;
}

const TensorBase& TensorBase::_base() const {
  TORCH_CHECK(is_view(), "Can't get base of non-backward view Tensor")
  const InTorch inside;
  return impl_->lent().base = member<Tensor>(*impl_, "_base");
}

Tensor Tensor::index(ArrayRef<indexing::TensorIndex> indices) const {
  TORCH_CHECK(!indices.empty(),
              "Passing an empty index list to Tensor::index() is not valid syntax")
  const OptionalDeviceGuard guard(device_of(*this));
  return indexing::get_item(*this, indices);
}

namespace {

template <class Value>
Tensor& put_at(Tensor& tensor, ArrayRef<indexing::TensorIndex> indices, const Value& value) {
  TORCH_CHECK(!indices.empty(),
              "Passing an empty index list to Tensor::index_put_() is not valid syntax")
  const OptionalDeviceGuard guard(device_of(tensor));
  indexing::set_item(tensor, indices, value);
  return tensor;
}

}  // namespace

using Indices = std::initializer_list<indexing::TensorIndex>;

Tensor Tensor::index(Indices indices) const { return index(ArrayRef(indices)); }
Tensor& Tensor::index_put_(ArrayRef<indexing::TensorIndex> indices, const Tensor& values) {
  return put_at(*this, indices, values);
}
Tensor& Tensor::index_put_(ArrayRef<indexing::TensorIndex> indices, const Scalar& value) {
  return put_at(*this, indices, value);
}
Tensor& Tensor::index_put_(Indices indices, const Tensor& values) {
  return put_at(*this, indices, values);
}
Tensor& Tensor::index_put_(Indices indices, const Scalar& value) {
  return put_at(*this, indices, value);
}

}  // namespace at
