#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "python/bindings/argument_name.h"
#include "python/bindings/bindings.h"
#include "runtime/host.h"
#include "runtime/tensor.h"

// All that knows torch. Nothing links against it: its C functions are looked up at run time, so
// one binary serves every version. Call these with the GIL held.
namespace ds_jit::python {

// Without torch, it has one thread and the default stream.
runtime::Host& torch_host();

bool is_tensor(py::handle object);

// Throws TypeError or ValueError unless the object is a tensor with memory that a kernel can use.
runtime::Tensor view_tensor(py::handle object, const ArgumentName& name);

// Uninitialised and contiguous, from torch's allocator. `data` gets its address.
py::object new_tensor(std::span<const std::int64_t> shape, DType dtype, runtime::Device device,
                      void** data);

std::shared_ptr<void> new_memory(size_t bytes, runtime::Device device);

// Views that keep their tensors alive, whatever other threads do to the list meanwhile.
struct TensorList {
  TensorList(py::handle sequence, std::string_view name);

  py::tuple objects;
  std::vector<runtime::Tensor> views;
};

}  // namespace ds_jit::python
