// What the functions of torch's stable C interface share. Here they work on the stand-ins for ATen,
// so a source that uses them runs under any torch.
#pragma once

#include <ATen/ATen.h>
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h>
#include <torch/csrc/stable/c/shim.h>

namespace ds_jit::extension::stable {

// Keeps the current exception's message for torch_exception_get_what.
AOTITorchError note_failure();

template <class Work>
AOTITorchError guarded(const Work& work) {
  try {
    work();
    return AOTI_TORCH_SUCCESS;
  } catch (const std::exception&) {
    return note_failure();
  }
}

template <class Object, class Handle>
Object& behind(Handle handle) {
  return *reinterpret_cast<Object*>(handle);
}

template <class Handle, class Object>
Handle new_handle(Object object) {
  return reinterpret_cast<Handle>(new Object(std::move(object)));
}

inline at::Tensor& tensor(AtenTensorHandle handle) { return behind<at::Tensor>(handle); }
inline AtenTensorHandle handle_for(at::Tensor made) {
  return new_handle<AtenTensorHandle>(std::move(made));
}

inline at::Device device_of(int32_t type, int32_t index) {
  const auto kind = static_cast<at::DeviceType>(type);
  return {kind, static_cast<at::DeviceIndex>(kind == at::kCPU ? -1 : index)};
}

}  // namespace ds_jit::extension::stable

// Defines a function that gives an error code, from its name, its parameters and its statements.
#define DS_JIT_DETAIL_STABLE(name, parameters, ...)                  \
  AOTITorchError name parameters {                                   \
    return ds_jit::extension::stable::guarded([&] { __VA_ARGS__; }); \
  }
