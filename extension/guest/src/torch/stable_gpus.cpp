// The stable interface's guards, streams and memory on a GPU.

#include <c10/core/StreamGuard.h>
#include <ds_jit/extension/cuda_support.h>
#include <ds_jit/extension/torch/gpus.h>
#include <torch/cuda.h>

#include "python_side.h"
#include "stable.h"

namespace ds_jit::extension::stable {
namespace {

at::Device gpu_at(int32_t index) { return {at::kCUDA, static_cast<at::DeviceIndex>(index)}; }

at::Stream stream_at(void* handle, int32_t index) {
  const at::Device gpu = index < 0 ? GpuGuardImpl().getDevice() : gpu_at(index);
  return at::Stream(at::Stream::UNSAFE, gpu, reinterpret_cast<at::StreamId>(handle));
}

void* handle_in(at::Stream stream) { return reinterpret_cast<void*>(stream.id()); }

const char* text_of_cuda_error(int32_t status) {
  abi::CudaFunction function{};
  find("cudaGetErrorString", function);
  using Describe = const char*(int32_t);
  using DescribeOnWindows = const char*(__attribute__((ms_abi))*)(int32_t);
  return function.follows_windows_convention
             ? reinterpret_cast<DescribeOnWindows>(function.address)(status)
             : reinterpret_cast<Describe*>(function.address)(status);
}

char* new_message(int32_t status) {
  const std::string text = c10::str("CUDA error: ", text_of_cuda_error(status));
  char* const message = new char[text.size() + 1]();
  text.copy(message, text.size());
  return message;
}

}  // namespace

extern "C" {

// clang-format off
#define DS_JIT_DETAIL_GUARD(name, Guard)                                                          \
  DS_JIT_DETAIL_STABLE(aoti_torch_create_##name, (int32_t index, Guard* out),                     \
                       *out = reinterpret_cast<Guard>(new at::DeviceGuard(gpu_at(index))))        \
  DS_JIT_DETAIL_STABLE(aoti_torch_delete_##name, (Guard guard), delete &behind<at::DeviceGuard>(guard)) \
  DS_JIT_DETAIL_STABLE(aoti_torch_##name##_set_index, (Guard guard, int32_t index),               \
                       behind<at::DeviceGuard>(guard).reset_device(gpu_at(index)))
DS_JIT_DETAIL_GUARD(device_guard, DeviceGuardHandle)
DS_JIT_DETAIL_GUARD(cuda_guard, CUDAGuardHandle)

DS_JIT_DETAIL_STABLE(aoti_torch_create_cuda_stream_guard, (void* stream, int32_t index, CUDAStreamGuardHandle* out),
                     *out = reinterpret_cast<CUDAStreamGuardHandle>(new c10::StreamGuard(stream_at(stream, index))))
DS_JIT_DETAIL_STABLE(aoti_torch_delete_cuda_stream_guard, (CUDAStreamGuardHandle guard),
                     delete &behind<c10::StreamGuard>(guard))

DS_JIT_DETAIL_STABLE(aoti_torch_get_current_device_index, (int32_t* out), *out = c10::cuda::current_device())
DS_JIT_DETAIL_STABLE(aoti_torch_synchronize_device, (int32_t index), torch::cuda::synchronize(index))

DS_JIT_DETAIL_STABLE(aoti_torch_get_current_stream, (int32_t index, StreamHandle* out),
                     *out = new_handle<StreamHandle>(GpuGuardImpl().getStream(gpu_at(index))))
DS_JIT_DETAIL_STABLE(aoti_torch_delete_stream, (StreamHandle stream), delete &behind<at::Stream>(stream))
DS_JIT_DETAIL_STABLE(aoti_torch_stream_id, (StreamHandle stream, int64_t* out), *out = behind<at::Stream>(stream).id())
DS_JIT_DETAIL_STABLE(torch_stream_native_handle, (StreamHandle stream, void** out),
                     *out = handle_in(behind<at::Stream>(stream)))
DS_JIT_DETAIL_STABLE(aoti_torch_get_current_cuda_stream, (int32_t index, void** out),
                     *out = handle_in(GpuGuardImpl().getStream(gpu_at(index))))
DS_JIT_DETAIL_STABLE(torch_get_cuda_stream_from_pool, (bool is_urgent, int32_t index, void** out),
                     *out = handle_in(GpuGuardImpl().getNewStream(gpu_at(index), is_urgent ? -1 : 0)))
DS_JIT_DETAIL_STABLE(torch_set_current_cuda_stream, (void* stream, int32_t index),
                     GpuGuardImpl().exchangeStream(stream_at(stream, index)))
DS_JIT_DETAIL_STABLE(torch_cuda_stream_synchronize, (void* stream, int32_t index),
                     member(stream_at(stream, index), "synchronize"))

DS_JIT_DETAIL_STABLE(torch_get_current_cuda_blas_handle, (void** out), *out = current_blas_handle())
DS_JIT_DETAIL_STABLE(torch_get_current_cuda_blas_handle_v2, (bool, void** out), *out = current_blas_handle())
DS_JIT_DETAIL_STABLE(aoti_torch_cuda_caching_allocator_raw_alloc, (uint64_t bytes, void** out),
                     *out = gpu_allocator()->raw_allocate(bytes))
DS_JIT_DETAIL_STABLE(aoti_torch_cuda_caching_allocator_raw_delete, (void* memory), gpu_allocator()->raw_deallocate(memory))

DS_JIT_DETAIL_STABLE(torch_c10_cuda_check_msg, (int32_t status, const char*, const char*, uint32_t, bool, char** out),
                     *out = status == 0 ? nullptr : new_message(status))
// clang-format on

void torch_c10_cuda_free_error_msg(char* message) { delete[] message; }

}  // extern "C"
}  // namespace ds_jit::extension::stable
