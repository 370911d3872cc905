// Takes memory from torch's allocator.

#include <pybind11/stl.h>

#include <array>
#include <string>

#include "python/bindings/torch_api.h"
#include "python/bindings/torch_bridge.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;
using Shape = std::span<const std::int64_t>;

DLDataType dlpack_type(DType dtype) {
  const auto code = dtype == DType::kBool       ? kDLBool
                    : dtype == DType::kBFloat16 ? kDLBfloat
                    : dtype >= DType::kFloat16  ? kDLFloat
                    : dtype >= DType::kUInt8    ? kDLUInt
                                                : kDLInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * traits_of(dtype).size), 1};
}

// Null before torch 2.10, and on failure: torch.empty then raises what users know.
DLManagedTensorVersioned* allocate_directly(Shape shape, DType dtype, runtime::Device device) {
  const DLPackExchangeAPI* exchange = TorchApi::get().exchange;
  if (exchange == nullptr) return nullptr;
  DLTensor wanted{.device = device.is_cpu() ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, device.index},
                  .ndim = static_cast<int>(shape.size()),
                  .dtype = dlpack_type(dtype),
                  .shape = const_cast<std::int64_t*>(shape.data())};
  DLManagedTensorVersioned* made = nullptr;
  const auto ignore_error = [](void*, const char*, const char*) {};
  return exchange->managed_tensor_allocator(&wanted, &made, nullptr, ignore_error) == 0 ? made
                                                                                        : nullptr;
}

py::object allocate_in_python(Shape shape, DType dtype, runtime::Device device) {
  const py::module_& torch = TorchApi::get().module;
  return torch.attr("empty")(std::vector(shape.begin(), shape.end()), "device"_a = device.name(),
                             "dtype"_a = torch.attr(py::str(traits_of(dtype).name)));
}

}  // namespace

py::object new_tensor(Shape shape, DType dtype, runtime::Device device, void** data) {
  DLManagedTensorVersioned* made = allocate_directly(shape, dtype, device);
  if (made == nullptr) {
    py::object tensor = allocate_in_python(shape, dtype, device);
    *data = view_tensor(tensor, {"a new tensor"}).data;
    return tensor;
  }
  *data = made->dl_tensor.data;
  void* object = nullptr;
  if (TorchApi::get().exchange->managed_tensor_to_py_object_no_sync(made, &object) != 0) {
    throw py::error_already_set();
  }
  return py::reinterpret_steal<py::object>(static_cast<PyObject*>(object));
}

std::shared_ptr<void> new_memory(size_t bytes, runtime::Device device) {
  const std::array shape{static_cast<std::int64_t>(bytes)};
  if (DLManagedTensorVersioned* made = allocate_directly(shape, DType::kUInt8, device)) {
    return {made->dl_tensor.data, [made](void*) { made->deleter(made); }};
  }
  const auto tensor =
      std::make_shared<py::object>(allocate_in_python(shape, DType::kUInt8, device));
  return {tensor, view_tensor(*tensor, {"scratch"}).data};
}

}  // namespace ds_jit::python
