// The imports through which an extension reaches torch's tensors, operators and streams.

#include <cstdlib>

#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/libtorch.h"
#include "python/bindings/extension/turn.h"
#include "python/bindings/extension/values.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/tensor_shortcuts.h"

namespace ds_jit::python::extension {
namespace {

// The address of the at::Tensor, or null if torch's C interface cannot be used.
const void* at_tensor_of(const Libtorch& torch, const TensorHandle* handle) {
  if (torch.calls_operators()) return static_cast<const void*>(handle);
  return torch.reads_tensors() ? TensorShortcuts::get().at_tensor(*handle) : nullptr;
}

// A function of torch._C, which is kept once it has been looked up.
py::handle torchs(py::handle& kept, const char* name) {
  if (!kept) kept = py::object(py::module_::import("torch._C").attr(name)).release();
  return kept;
}

}  // namespace

TensorHandle hold_tensor(Object* object) {
  const Libtorch& torch = Libtorch::get();
  if (!is_tensor(object)) return nullptr;
  if (!torch.calls_operators()) return py::handle(object).inc_ref().ptr();
  TensorHandle handle = torch.undefined_tensor();
  torch.aoti_torch_assign_tensors(TensorShortcuts::get().at_tensor(object),
                                  static_cast<void*>(&handle));
  return handle;
}

Result tensor_object(const TensorHandle* handle) {
  return for_result([&] {
    const Libtorch& torch = Libtorch::get();
    if (torch.calls_operators())
      return result_of(torch.object_of(static_cast<const void*>(handle)));
    return py::reinterpret_borrow<py::object>(static_cast<PyObject*>(*handle));
  });
}

void drop_tensor(TensorHandle* handle) {
  if (Py_IsInitialized() == 0) return;  // A static one outlives Python.
  const Libtorch& torch = Libtorch::get();
  if (torch.calls_operators()) {
    // It drops the GIL as it frees a tensor that Python has seen, such as a result of torch.ops.
    const TurnIfGilHeld turn;
    const TensorHandle undefined = torch.undefined_tensor();
    torch.aoti_torch_assign_tensors(static_cast<const void*>(&undefined),
                                    static_cast<void*>(handle));
    return;
  }
  void* const token = enter_torch();  // torch drops the GIL as it frees a tensor.
  Py_DECREF(static_cast<PyObject*>(*handle));
  leave_torch(token);
}

bool describe_tensor(const TensorHandle* handle, TensorFacts* facts) {
  const Libtorch& torch = Libtorch::get();
  const void* const tensor = at_tensor_of(torch, handle);
  constexpr int kStrided = 0;
  return tensor != nullptr && torch.aoti_torch_get_layout(tensor, &facts->layout) == 0 &&
         facts->layout == kStrided && torch.aoti_torch_get_sizes(tensor, &facts->sizes) == 0 &&
         (torch.aoti_torch_get_strides(tensor, &facts->strides) |
          torch.aoti_torch_get_dim(tensor, &facts->rank) |
          torch.aoti_torch_get_numel(tensor, &facts->elements) |
          torch.aoti_torch_get_storage_offset(tensor, &facts->offset) |
          torch.aoti_torch_get_dtype(tensor, &facts->dtype) |
          torch.aoti_torch_get_device_type(tensor, &facts->device_type) |
          torch.aoti_torch_get_device_index(tensor, &facts->device_index)) == 0;
}

bool find_tensor_data(const TensorHandle* handle, void** data) {
  const Libtorch& torch = Libtorch::get();
  const void* const tensor = at_tensor_of(torch, handle);
  return tensor != nullptr && torch.aoti_torch_get_data_ptr(tensor, data) == 0;
}

void* find_operator(const char* name, const char* parameters, TensorHandle* undefined) {
  const TurnIfGilHeld turn;
  const WithGil gil;
  const Libtorch& torch = Libtorch::get();
  *undefined = torch.undefined_tensor();
  return torch.calls_operators() ? torch.find_operator(name, parameters) : nullptr;
}

void* find_exported(const char* name) {
  const WithGil gil;
  return Libtorch::get().find_exported(name);
}

Result call_directly(DirectCall* call) { return {nullptr, Libtorch::get().call(*call)}; }

void free_for_libtorch(void* memory) { std::free(memory); }

void* enter_torch() { return PyGILState_Ensure() == PyGILState_LOCKED ? new KeptTurn : nullptr; }

void leave_torch(void* token) {
  const PyGILState_STATE before = token != nullptr ? PyGILState_LOCKED : PyGILState_UNLOCKED;
  delete static_cast<KeptTurn*>(token);
  PyGILState_Release(before);
}

bool python_has_ended() { return is_after_python; }

Result current_gpu(int* gpu) {
  static py::handle function;
  return for_result([&] { *gpu = torchs(function, "_cuda_getDevice")().cast<int>(); });
}

Result exchange_gpu(int* gpu, bool may_put_off) {
  static py::handle now, later;
  return for_result([&] {
    const py::handle exchange = may_put_off ? torchs(later, "_cuda_maybeExchangeDevice")
                                            : torchs(now, "_cuda_exchangeDevice");
    *gpu = exchange(*gpu).cast<int>();
  });
}

Result current_stream(int gpu, void** stream) {
  return for_result([&] { *stream = torch_host().current_stream(gpu); });
}

}  // namespace ds_jit::python::extension
