// The stable interface's enums, tensors and operators of their own.

#include <ATen/Parallel.h>

#include "python_side.h"
#include "stable.h"

namespace ds_jit::extension::stable {
namespace {

thread_local std::string last_failure;

at::TensorOptions options_of(const int32_t* dtype, const int32_t* layout, const int32_t* device,
                             int32_t index, const int32_t* is_pinned) {
  at::TensorOptions options;
  if (dtype != nullptr) options = options.dtype(static_cast<at::ScalarType>(*dtype));
  if (layout != nullptr) options = options.layout(static_cast<at::Layout>(*layout));
  if (device != nullptr) options = options.device(device_of(*device, index));
  return is_pinned != nullptr ? options.pinned_memory(*is_pinned != 0) : options;
}

template <class Value>
std::optional<Value> optional_at(const Value* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

at::IntArrayRef list_at(const int64_t* first, int64_t count) { return {first, first + count}; }

// It uses threads whether or not the source was compiled with OpenMP.
template <class Body>
void share_out(int64_t begin, int64_t end, int64_t grain, const Body& body) {
  if (end - begin <= grain || at::in_parallel_region())
    return at::parallel_for(begin, end, grain, body);
  const auto run = [](const void* erased, int64_t first, int64_t last) {
    (*static_cast<const Body*>(erased))(first, last);
  };
  run_in_parallel(begin, end, grain, run, &body);
}

}  // namespace

AOTITorchError note_failure() {
  try {
    throw;
  } catch (const std::exception& error) {
    last_failure = error.what();
  }
  return AOTI_TORCH_FAILURE;
}

extern "C" {

const char* torch_exception_get_what_without_backtrace() { return last_failure.c_str(); }
const char* torch_exception_get_what() { return last_failure.c_str(); }
uint64_t aoti_torch_abi_version() { return TORCH_ABI_VERSION; }

// clang-format off
#define DS_JIT_DETAIL_ENUM(name, value) int32_t name() { return static_cast<int32_t>(at::value); }
#define DS_JIT_DETAIL_DTYPE(name, value) DS_JIT_DETAIL_ENUM(aoti_torch_dtype_##name, k##value)
DS_JIT_DETAIL_DTYPE(bool, Bool)             DS_JIT_DETAIL_DTYPE(bfloat16, BFloat16)
DS_JIT_DETAIL_DTYPE(float16, Half)          DS_JIT_DETAIL_DTYPE(complex32, ComplexHalf)
DS_JIT_DETAIL_DTYPE(float32, Float)         DS_JIT_DETAIL_DTYPE(complex64, ComplexFloat)
DS_JIT_DETAIL_DTYPE(float64, Double)        DS_JIT_DETAIL_DTYPE(complex128, ComplexDouble)
DS_JIT_DETAIL_DTYPE(int8, Char)             DS_JIT_DETAIL_DTYPE(uint8, Byte)
DS_JIT_DETAIL_DTYPE(int16, Short)           DS_JIT_DETAIL_DTYPE(uint16, UInt16)
DS_JIT_DETAIL_DTYPE(int32, Int)             DS_JIT_DETAIL_DTYPE(uint32, UInt32)
DS_JIT_DETAIL_DTYPE(int64, Long)            DS_JIT_DETAIL_DTYPE(uint64, UInt64)
DS_JIT_DETAIL_DTYPE(float8_e5m2, Float8_e5m2)       DS_JIT_DETAIL_DTYPE(float8_e5m2fnuz, Float8_e5m2fnuz)
DS_JIT_DETAIL_DTYPE(float8_e4m3fn, Float8_e4m3fn)   DS_JIT_DETAIL_DTYPE(float8_e4m3fnuz, Float8_e4m3fnuz)
DS_JIT_DETAIL_DTYPE(float8_e8m0fnu, Float8_e8m0fnu) DS_JIT_DETAIL_DTYPE(float4_e2m1fn_x2, Float4_e2m1fn_x2)
DS_JIT_DETAIL_ENUM(torch_dtype_float8_e8m0fnu, kFloat8_e8m0fnu)
DS_JIT_DETAIL_ENUM(torch_dtype_float4_e2m1fn_x2, kFloat4_e2m1fn_x2)

#define DS_JIT_DETAIL_DEVICE(name, value) DS_JIT_DETAIL_ENUM(aoti_torch_device_type_##name, k##value)
DS_JIT_DETAIL_DEVICE(cpu, CPU)   DS_JIT_DETAIL_DEVICE(cuda, CUDA) DS_JIT_DETAIL_DEVICE(meta, Meta)
DS_JIT_DETAIL_DEVICE(mtia, MTIA) DS_JIT_DETAIL_DEVICE(mps, MPS)   DS_JIT_DETAIL_DEVICE(xpu, XPU)
DS_JIT_DETAIL_DEVICE(privateuse1, PrivateUse1)

#define DS_JIT_DETAIL_LAYOUT(name, value) DS_JIT_DETAIL_ENUM(aoti_torch_layout_##name, k##value)
DS_JIT_DETAIL_LAYOUT(strided, Strided)      DS_JIT_DETAIL_LAYOUT(sparse_coo, Sparse)
DS_JIT_DETAIL_LAYOUT(sparse_csr, SparseCsr) DS_JIT_DETAIL_LAYOUT(sparse_csc, SparseCsc)
DS_JIT_DETAIL_LAYOUT(sparse_bsr, SparseBsr) DS_JIT_DETAIL_LAYOUT(sparse_bsc, SparseBsc)
DS_JIT_DETAIL_LAYOUT(_mkldnn, Mkldnn)       DS_JIT_DETAIL_LAYOUT(jagged, Jagged)

DS_JIT_DETAIL_ENUM(aoti_torch_memory_format_contiguous_format, MemoryFormat::Contiguous)
DS_JIT_DETAIL_ENUM(aoti_torch_memory_format_preserve_format, MemoryFormat::Preserve)
DS_JIT_DETAIL_ENUM(aoti_torch_memory_format_channels_last, MemoryFormat::ChannelsLast)
DS_JIT_DETAIL_ENUM(aoti_torch_memory_format_channels_last_3d, MemoryFormat::ChannelsLast3d)

#define DS_JIT_DETAIL_TAG(name) DS_JIT_DETAIL_ENUM(torch_tag_##name, Tag::name)
DS_JIT_DETAIL_TAG(core)                      DS_JIT_DETAIL_TAG(cudagraph_unsafe)
DS_JIT_DETAIL_TAG(data_dependent_output)     DS_JIT_DETAIL_TAG(dynamic_output_shape)
DS_JIT_DETAIL_TAG(flexible_layout)           DS_JIT_DETAIL_TAG(generated)
DS_JIT_DETAIL_TAG(inplace_view)              DS_JIT_DETAIL_TAG(maybe_aliasing_or_mutating)
DS_JIT_DETAIL_TAG(needs_contiguous_strides)  DS_JIT_DETAIL_TAG(needs_exact_strides)
DS_JIT_DETAIL_TAG(needs_fixed_stride_order)  DS_JIT_DETAIL_TAG(nondeterministic_bitwise)
DS_JIT_DETAIL_TAG(nondeterministic_seeded)   DS_JIT_DETAIL_TAG(out_variant)
DS_JIT_DETAIL_TAG(pointwise)                 DS_JIT_DETAIL_TAG(pt2_compliant_tag)
DS_JIT_DETAIL_TAG(reduction)                 DS_JIT_DETAIL_TAG(view_copy)
    // clang-format on

    size_t aoti_torch_dtype_element_size(int32_t dtype) {
  return c10::elementSize(static_cast<at::ScalarType>(dtype));
}
bool aoti_torch_grad_mode_is_enabled() { return at::GradMode::is_enabled(); }
void aoti_torch_grad_mode_set_enabled(bool enabled) { at::GradMode::set_enabled(enabled); }
bool torch_is_inference_mode_enabled() { return c10::InferenceMode::is_enabled(); }
bool torch_is_warn_always_enabled() { return c10::WarningUtils::get_warnAlways(); }

void aoti_torch_warn(const char* /*function*/, const char* /*file*/, uint32_t /*line*/,
                     const char* message) {
  TORCH_WARN(message)
}
void aoti_torch_check(bool condition, const char* /*function*/, const char* /*file*/,
                      uint32_t /*line*/, const char* message) {
  TORCH_CHECK(condition, message)
}

using Handle = AtenTensorHandle;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DETAIL_GETTER(name, Type, ...) \
  DS_JIT_DETAIL_STABLE(name, (Handle self, Type * out), *out = (Type)tensor(self).__VA_ARGS__)
#define DS_JIT_DETAIL_MAKER(name, result, ...) \
  DS_JIT_DETAIL_STABLE(name, (__VA_ARGS__, Handle * out), *out = handle_for(result))
// NOLINTEND(bugprone-macro-parentheses)

DS_JIT_DETAIL_GETTER(aoti_torch_get_data_ptr, void*, data_ptr())
DS_JIT_DETAIL_GETTER(aoti_torch_get_device_index, int32_t, device().index())
DS_JIT_DETAIL_GETTER(aoti_torch_get_device_type, int32_t, device().type())
DS_JIT_DETAIL_GETTER(aoti_torch_get_dim, int64_t, dim())
DS_JIT_DETAIL_GETTER(aoti_torch_get_dtype, int32_t, scalar_type())
DS_JIT_DETAIL_GETTER(aoti_torch_get_layout, int32_t, layout())
DS_JIT_DETAIL_GETTER(aoti_torch_get_numel, int64_t, numel())
DS_JIT_DETAIL_GETTER(aoti_torch_get_sizes, int64_t*, sizes().data())
DS_JIT_DETAIL_GETTER(aoti_torch_get_storage_offset, int64_t, storage_offset())
DS_JIT_DETAIL_GETTER(aoti_torch_get_storage_size, int64_t, storage().nbytes())
DS_JIT_DETAIL_GETTER(aoti_torch_get_strides, int64_t*, strides().data())
DS_JIT_DETAIL_GETTER(aoti_torch_is_contiguous, bool, is_contiguous())
DS_JIT_DETAIL_GETTER(aoti_torch_is_defined, bool, defined())
DS_JIT_DETAIL_GETTER(torch_get_const_data_ptr, const void*, data_ptr())
DS_JIT_DETAIL_GETTER(torch_get_mutable_data_ptr, void*, data_ptr())
DS_JIT_DETAIL_GETTER(torch_has_storage, bool, has_storage())
DS_JIT_DETAIL_GETTER(torch_is_conj, bool, is_conj())
DS_JIT_DETAIL_GETTER(torch_is_inference, bool, is_inference())
DS_JIT_DETAIL_GETTER(torch_is_neg, bool, is_neg())

// clang-format off
DS_JIT_DETAIL_STABLE(aoti_torch_get_size, (Handle self, int64_t axis, int64_t* out),
                     *out = tensor(self).size(axis))
DS_JIT_DETAIL_STABLE(aoti_torch_get_stride, (Handle self, int64_t axis, int64_t* out),
                     *out = tensor(self).stride(axis))
DS_JIT_DETAIL_STABLE(aoti_torch_new_uninitialized_tensor, (Handle* out), *out = handle_for({}))
DS_JIT_DETAIL_STABLE(aoti_torch_delete_tensor_object, (Handle self),
                     delete reinterpret_cast<at::Tensor*>(self))
DS_JIT_DETAIL_STABLE(aoti_torch_assign_tensors, (Handle from, Handle to), tensor(to) = tensor(from))
DS_JIT_DETAIL_STABLE(aoti_torch_copy_, (Handle self, Handle from, int32_t non_blocking),
                     tensor(self).copy_(tensor(from), non_blocking != 0))
DS_JIT_DETAIL_STABLE(aoti_torch_zero_, (Handle self), tensor(self).zero_())
DS_JIT_DETAIL_STABLE(torch_set_requires_grad, (Handle self, bool wanted),
                     tensor(self).set_requires_grad(wanted))

DS_JIT_DETAIL_MAKER(aoti_torch_new_tensor_handle, tensor(self), Handle self)
DS_JIT_DETAIL_MAKER(aoti_torch_clone, tensor(self).clone(), Handle self)
DS_JIT_DETAIL_MAKER(aoti_torch_empty_strided,
                    at::empty_strided(list_at(sizes, rank), list_at(strides, rank),
                                      options_of(&dtype, nullptr, &device, index, nullptr)),
                    int64_t rank, const int64_t* sizes, const int64_t* strides, int32_t dtype,
                    int32_t device, int32_t index)

DS_JIT_DETAIL_STABLE(
    torch_from_blob,
    (void* data, int64_t rank, const int64_t* sizes, const int64_t* strides, int64_t offset,
     int32_t dtype, int32_t device, int32_t index, Handle* out, int32_t layout,
     const uint8_t* /*metadata*/, int64_t /*metadata_size*/, void (*release)(void*, void*),
     void* context),
    TORCH_CHECK(layout == aoti_torch_layout_strided(), "from_blob makes only strided tensors")
    at::TensorMaker maker = at::for_blob(data, list_at(sizes, rank));
    if (release != nullptr) maker.deleter([=](void* memory) { release(memory, context); });
    maker.strides(list_at(strides, rank)).storage_offset(offset);
    *out = handle_for(maker.options(options_of(&dtype, nullptr, &device, index, nullptr)).make_tensor()))
// clang-format on

AOTITorchError aoti_torch_create_tensor_from_blob_v2(void* data, int64_t rank, const int64_t* sizes,
                                                     const int64_t* strides, int64_t offset,
                                                     int32_t dtype, int32_t device, int32_t index,
                                                     Handle* out, int32_t layout,
                                                     const uint8_t* metadata,
                                                     int64_t metadata_size) {
  return torch_from_blob(data, rank, sizes, strides, offset, dtype, device, index, out, layout,
                         metadata, metadata_size, nullptr, nullptr);
}

AOTITorchError aoti_torch_create_tensor_from_blob(void* data, int64_t rank, const int64_t* sizes,
                                                  const int64_t* strides, int64_t offset,
                                                  int32_t dtype, int32_t device, int32_t index,
                                                  Handle* out) {
  return torch_from_blob(data, rank, sizes, strides, offset, dtype, device, index, out,
                         aoti_torch_layout_strided(), nullptr, 0, nullptr, nullptr);
}

// The operators that the interface cannot reach by name, mostly because they take a Scalar.

// clang-format off
#define DS_JIT_DETAIL_LIST(name) const int64_t* name, int64_t name##_count
#define DS_JIT_DETAIL_OF(name) list_at(name, name##_count)
#define DS_JIT_DETAIL_OPTIONS int32_t* dtype, int32_t* layout, int32_t* device, int32_t index, int32_t* is_pinned
#define DS_JIT_DETAIL_GIVEN_OPTIONS options_of(dtype, layout, device, index, is_pinned)
#define DS_JIT_DETAIL_ATEN(name, ...) DS_JIT_DETAIL_MAKER(aoti_torch_aten_##name, __VA_ARGS__)

DS_JIT_DETAIL_ATEN(add_Tensor, tensor(self).add(tensor(other), alpha), Handle self, Handle other, double alpha)
DS_JIT_DETAIL_ATEN(subtract_Tensor, tensor(self).sub(tensor(other), alpha), Handle self, Handle other, double alpha)
DS_JIT_DETAIL_ATEN(all, tensor(self).all(), Handle self)
DS_JIT_DETAIL_ATEN(all_dim, tensor(self).all(axis, keep != 0), Handle self, int64_t axis, int32_t keep)
DS_JIT_DETAIL_ATEN(all_dims, tensor(self).all(axes ? at::OptionalIntArrayRef(list_at(*axes, count)) : std::nullopt, keep != 0),
                   Handle self, const int64_t** axes, int64_t count, int32_t keep)
DS_JIT_DETAIL_ATEN(amax, tensor(self).amax(DS_JIT_DETAIL_OF(axes), keep != 0),
                   Handle self, DS_JIT_DETAIL_LIST(axes), int32_t keep)
DS_JIT_DETAIL_ATEN(empty_strided, at::empty_strided(DS_JIT_DETAIL_OF(sizes), DS_JIT_DETAIL_OF(strides), DS_JIT_DETAIL_GIVEN_OPTIONS),
                   DS_JIT_DETAIL_LIST(sizes), DS_JIT_DETAIL_LIST(strides), DS_JIT_DETAIL_OPTIONS)
DS_JIT_DETAIL_ATEN(expand, tensor(self).expand(DS_JIT_DETAIL_OF(sizes), is_implicit != 0),
                   Handle self, DS_JIT_DETAIL_LIST(sizes), int32_t is_implicit)
DS_JIT_DETAIL_ATEN(full, at::full(DS_JIT_DETAIL_OF(sizes), value, DS_JIT_DETAIL_GIVEN_OPTIONS),
                   DS_JIT_DETAIL_LIST(sizes), double value, DS_JIT_DETAIL_OPTIONS)
DS_JIT_DETAIL_ATEN(median, tensor(self).median(), Handle self)
DS_JIT_DETAIL_ATEN(narrow, tensor(self).narrow(axis, first, count), Handle self, int64_t axis, int64_t first, int64_t count)
DS_JIT_DETAIL_ATEN(new_empty, tensor(self).new_empty(DS_JIT_DETAIL_OF(sizes), DS_JIT_DETAIL_GIVEN_OPTIONS),
                   Handle self, DS_JIT_DETAIL_LIST(sizes), DS_JIT_DETAIL_OPTIONS)
DS_JIT_DETAIL_ATEN(new_zeros, tensor(self).new_zeros(DS_JIT_DETAIL_OF(sizes), DS_JIT_DETAIL_GIVEN_OPTIONS),
                   Handle self, DS_JIT_DETAIL_LIST(sizes), DS_JIT_DETAIL_OPTIONS)
DS_JIT_DETAIL_ATEN(nonzero, tensor(self).nonzero(), Handle self)
DS_JIT_DETAIL_ATEN(pad, at::pad(tensor(self), DS_JIT_DETAIL_OF(widths), mode, optional_at(value)),
                   Handle self, DS_JIT_DETAIL_LIST(widths), const char* mode, double* value)
DS_JIT_DETAIL_ATEN(repeat_interleave_Tensor, at::repeat_interleave(tensor(repeats), optional_at(size)),
                   Handle repeats, int64_t* size)
DS_JIT_DETAIL_ATEN(repeat_interleave_self_Tensor, tensor(self).repeat_interleave(tensor(repeats), optional_at(axis), optional_at(size)),
                   Handle self, Handle repeats, int64_t* axis, int64_t* size)
DS_JIT_DETAIL_ATEN(repeat_interleave_self_int, tensor(self).repeat_interleave(repeats, optional_at(axis), optional_at(size)),
                   Handle self, int64_t repeats, int64_t* axis, int64_t* size)
DS_JIT_DETAIL_ATEN(roll, tensor(self).roll(DS_JIT_DETAIL_OF(shifts), DS_JIT_DETAIL_OF(axes)),
                   Handle self, DS_JIT_DETAIL_LIST(shifts), DS_JIT_DETAIL_LIST(axes))
DS_JIT_DETAIL_ATEN(slice_Tensor, tensor(self).slice(axis, optional_at(first), optional_at(end), step),
                   Handle self, int64_t axis, int64_t* first, int64_t* end, int64_t step)

DS_JIT_DETAIL_STABLE(aoti_torch_aten_equal, (Handle self, Handle other, int32_t* out),
                     *out = tensor(self).equal(tensor(other)))
DS_JIT_DETAIL_STABLE(aoti_torch_aten_fill__Scalar, (Handle self, double value), tensor(self).fill_(value))
DS_JIT_DETAIL_STABLE(aoti_torch_aten_index_fill__int_Scalar, (Handle self, int64_t axis, Handle index, double value),
                     tensor(self).index_fill_(axis, tensor(index), value))
DS_JIT_DETAIL_STABLE(aoti_torch_aten_index_fill__int_Tensor, (Handle self, int64_t axis, Handle index, Handle value),
                     tensor(self).index_fill_(axis, tensor(index), tensor(value)))
DS_JIT_DETAIL_STABLE(aoti_torch_aten_median_dim, (Handle self, int64_t axis, int32_t keep, Handle* values, Handle* indices),
                     const auto found = tensor(self).median(axis, keep != 0);
                     *values = handle_for(std::get<0>(found)); *indices = handle_for(std::get<1>(found)))

// Threads, modes and Python's objects

DS_JIT_DETAIL_STABLE(torch_parallel_for, (int64_t begin, int64_t end, int64_t grain, ParallelFunc body, void* context),
                     share_out(begin, end, grain, [&](int64_t first, int64_t last) { body(first, last, context); }))
DS_JIT_DETAIL_STABLE(torch_get_thread_idx, (uint32_t* out), *out = at::get_thread_num())
DS_JIT_DETAIL_STABLE(torch_get_num_threads, (uint32_t* out), *out = at::get_num_threads())

DS_JIT_DETAIL_STABLE(torch_create_inference_mode_guard, (bool enabled, InferenceModeGuardHandle* out),
                     *out = reinterpret_cast<InferenceModeGuardHandle>(new c10::InferenceMode(enabled)))
DS_JIT_DETAIL_STABLE(torch_delete_inference_mode_guard, (InferenceModeGuardHandle guard),
                     delete &behind<c10::InferenceMode>(guard))

DS_JIT_DETAIL_STABLE(torch_parse_device_string, (const char* text, uint32_t* type, int32_t* index),
                     const at::Device device(text);
                     *type = static_cast<uint32_t>(device.type()); *index = int32_t{device.index()})

DS_JIT_DETAIL_STABLE(torch_is_tensor_pyobject, (void* object, bool* out),
                     *out = THPVariable_Check(static_cast<PyObject*>(object)))
DS_JIT_DETAIL_MAKER(torch_tensor_from_pyobject, THPVariable_Unpack(static_cast<PyObject*>(object)), void* object)
DS_JIT_DETAIL_STABLE(torch_tensor_to_pyobject, (Handle self, void* subclass, void** out),
                     TORCH_CHECK(subclass == nullptr, "ds_jit gives only a plain torch.Tensor")
                     *out = THPVariable_Wrap(tensor(self)))
// clang-format on

}  // extern "C"
}  // namespace ds_jit::extension::stable
