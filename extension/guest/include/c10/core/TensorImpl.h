// What an at::Tensor points to: a reference to torch's tensor, and what has been read of it.
#pragma once

#include <c10/core/MemoryFormat.h>
#include <c10/core/Storage.h>
#include <c10/core/SymIntArrayRef.h>
#include <c10/core/TensorOptions.h>
#include <c10/core/WrapDimMinimal.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/accumulate.h>
#include <ds_jit/extension/torch/epoch.h>
#include <extension/abi/torch.h>

namespace at {
class Tensor;
class TensorBase;
void share_memory_(TensorBase& tensor);
}  // namespace at

namespace c10 {

struct TensorImpl : intrusive_ptr_target {
  // Takes over the reference.
  constexpr explicit TensorImpl(ds_jit::abi::TensorHandle handle) : handle_(handle) {}
  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;
  ~TensorImpl() override;

  const ds_jit::abi::TensorHandle& handle() const { return handle_; }
  bool is_same(const TensorImpl& other) const { return handle_ == other.handle_; }

  // The sizes and the strides lie in torch's tensor, and so are valid for as long as that lives.
  IntArrayRef sizes() const { return axes(facts().sizes, "sizes"); }
  IntArrayRef strides() const { return axes(facts().strides, "strides"); }
  int64_t size(int64_t axis) const { return sizes()[maybe_wrap_dim(axis, dim(), false)]; }
  int64_t dim() const { return facts().rank; }
  int64_t numel() const { return facts().elements; }
  int64_t storage_offset() const { return facts().offset; }

  static constexpr bool has_symbolic_sizes_strides() { return false; }
  SymIntArrayRef sym_sizes() const { return fromIntArrayRefUnchecked(sizes()); }
  SymIntArrayRef sym_strides() const { return fromIntArrayRefUnchecked(strides()); }
  SymInt sym_size(int64_t axis) const { return size(axis); }
  SymInt sym_numel() const { return numel(); }
  SymInt sym_storage_offset() const { return storage_offset(); }
  SymBool sym_is_contiguous(MemoryFormat format) const { return is_contiguous(format); }

  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  bool is_non_overlapping_and_dense() const;
  bool is_strides_like_channels_last() const {
    return is_channels_last_strides_2d(sizes(), strides());
  }
  bool is_strides_like_channels_last_3d() const {
    return is_channels_last_strides_3d(sizes(), strides());
  }

  caffe2::TypeMeta dtype() const { return scalarTypeToTypeMeta(scalar_type()); }
  size_t itemsize() const { return dtype().itemsize(); }
  Layout layout() const { return static_cast<Layout>(facts().layout); }
  Backend backend() const;
  DeviceIndex get_device() const { return device().index(); }
  Device device() const {
    TORCH_CHECK(facts().device_type >= 0, "tensor does not have a device")
    return {static_cast<DeviceType>(facts_.device_type),
            static_cast<DeviceIndex>(facts_.device_index)};
  }

  bool is_cpu() const { return is_on(kCPU); }
  bool is_cuda() const { return is_on(kCUDA); }
  bool is_hip() const { return is_on(kHIP); }
  bool is_hpu() const { return is_on(kHPU); }
  bool is_ipu() const { return is_on(kIPU); }
  bool is_lazy() const { return is_on(kLazy); }
  bool is_maia() const { return is_on(kMAIA); }
  bool is_meta() const { return is_on(kMeta); }
  bool is_metal() const { return is_on(kMetal); }
  bool is_mps() const { return is_on(kMPS); }
  bool is_mtia() const { return is_on(kMTIA); }
  bool is_privateuseone() const { return is_on(kPrivateUse1); }
  bool is_ve() const { return is_on(kVE); }
  bool is_vulkan() const { return is_on(kVulkan); }
  bool is_xla() const { return is_on(kXLA); }
  bool is_xpu() const { return is_on(kXPU); }

  bool is_sparse() const { return layout() == kSparse; }
  bool is_sparse_csr() const { return layout() == kSparseCsr; }
  bool is_mkldnn() const { return layout() == kMkldnn; }
  bool is_quantized() const { return isQIntType(scalar_type()); }
  bool is_nested() const { return facts().sizes == nullptr; }

  bool is_conj() const { return flag("is_conj"); }
  bool is_neg() const { return flag("is_neg"); }
  bool is_inference() const { return flag("is_inference"); }
  bool _is_zerotensor() const { return flag("_is_zerotensor"); }
  bool requires_grad() const;
  void set_requires_grad(bool wanted);
  const at::Tensor& grad() const;

  bool has_storage() const;
  const Storage& storage() const;
  const void* data() const { return mutable_data(); }
  void* mutable_data() const {
    if (!ds_jit::extension::is_current(epoch_of_data_)) read_data();
    return data_;
  }
  void* data_of_type(ScalarType type) const {
    void* const address = mutable_data();
    if (type != scalar_type() || address == nullptr) check_data_of_type(type);
    return address;
  }

  // Nothing defines these, so a source that uses one is refused when it is loaded.
  DispatchKeySet key_set() const;
  at::Tensor& mutable_grad();
  bool is_fake() const;
  void set_wrapped_number(bool);
  void _set_zero(bool);
  void _set_conj(bool);
  void _set_neg(bool);
  const at::Tensor& _fw_grad(uint64_t, const at::TensorBase&) const;
  void _set_fw_grad(const at::TensorBase&, const at::TensorBase&, uint64_t, bool);

 private:
  friend class at::TensorBase;
  struct Lent;  // The objects to which references have been given out.

  const ds_jit::abi::TensorFacts& facts() const {
    if (!ds_jit::extension::is_current(epoch_of_facts_)) read_facts();
    return facts_;
  }
  ScalarType scalar_type() const { return static_cast<ScalarType>(facts().dtype); }
  bool is_on(DeviceType type) const { return facts().device_type == static_cast<int>(type); }
  IntArrayRef axes(const void* values, const char* what) const {
    if (values == nullptr) fail_for_lack_of(what);
    return {static_cast<const int64_t*>(values), static_cast<size_t>(facts_.rank)};
  }

  void read_facts() const;
  void read_data() const;
  void check_data_of_type(ScalarType type) const;
  [[noreturn]] void fail_for_lack_of(const char* what) const;
  bool flag(const char* name) const;
  Lent& lent() const;

  ds_jit::abi::TensorHandle handle_;  // Null for the undefined tensor.
  mutable unsigned long epoch_of_facts_ = 0, epoch_of_data_ = 0;
  mutable ds_jit::abi::TensorFacts facts_{};
  mutable void* data_ = nullptr;
  mutable Lent* lent_ = nullptr;
};

struct UndefinedTensorImpl final : TensorImpl {
  constexpr UndefinedTensorImpl() : TensorImpl(nullptr) {}
  static constexpr TensorImpl* singleton() { return &instance; }
  static UndefinedTensorImpl instance;
};

}  // namespace c10
