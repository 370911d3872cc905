// The ways to make a tensor that are no operators: from values, and over given memory.

#include <ATen/ATen.h>

#include "python_side.h"

namespace at {

using namespace ds_jit::extension;

namespace {

template <class Element>
Tensor tensor_with(ArrayRef<Element> values, const TensorOptions& options) {
  const auto count = static_cast<int64_t>(values.size());
  Tensor given = at::empty(count, c10::CppTypeToScalarType<Element>::value);
  std::copy(values.begin(), values.end(), given.mutable_data_ptr<Element>());
  return at::empty(count, options).copy_(given);
}

}  // namespace

#define DS_JIT_DETAIL_TENSOR(Element, name)                               \
  Tensor tensor(ArrayRef<Element> values, const TensorOptions& options) { \
    return tensor_with(values, options);                                  \
  }
AT_FORALL_SCALAR_TYPES_AND3(Bool, Half, BFloat16, DS_JIT_DETAIL_TENSOR)
AT_FORALL_COMPLEX_TYPES(DS_JIT_DETAIL_TENSOR)
#undef DS_JIT_DETAIL_TENSOR

Tensor detail::scalar_tensor_static(const Scalar& value, std::optional<ScalarType> type,
                                    std::optional<Device> device) {
  return at::scalar_tensor(value, TensorOptions().dtype(type).device(device));
}

std::vector<int64_t> detail::defaultStrides(IntArrayRef sizes) {
  std::vector<int64_t> strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(sizes[axis - 1], 1);
  }
  return strides;
}

Tensor TensorMaker::make_tensor() {
  detail::check_size_nonnegative(sizes_);
  TORCH_CHECK(!resizeable_, "ds_jit cannot resize a tensor from from_blob")
  TORCH_CHECK_VALUE(!deleter_ || !ctx_, "The deleter and context arguments are mutually exclusive.")

  std::vector<int64_t> strides = strides_ ? strides_->vec() : detail::defaultStrides(sizes_);
  if (!strides_ && opts_.memory_format_opt() == MemoryFormat::ChannelsLast) {
    strides = c10::get_channels_last_strides_2d(sizes_);
  }
  TORCH_CHECK(strides.size() == sizes_.size(), "there are ", sizes_.size(), " sizes and ",
              strides.size(), " strides")

  // torch's storage keeps the capsule.
  using Release = std::function<void()>;
  const auto release = [](void* erased) {
    (*std::unique_ptr<Release>(static_cast<Release*>(erased)))();
  };
  Release work;
  if (deleter_) work = std::bind_front(std::move(deleter_), data_);
  if (ctx_) work = std::bind_front(ctx_.get_deleter(), ctx_.get());
  std::ignore = ctx_.release();

  const InTorch inside;
  const py::object owner = work ? py::capsule(new Release(work), release) : py::object(py::none());
  return ask<Tensor>("from_blob", reinterpret_cast<uintptr_t>(data_), sizes_, strides,
                     storage_offset_.value_or(0), opts_.dtype().toScalarType(),
                     device_.value_or(opts_.device()), owner);
}

}  // namespace at
