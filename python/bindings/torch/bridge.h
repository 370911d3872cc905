#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "python/bindings/core/argument_name.h"
#include "python/bindings/core/python.h"
#include "runtime/launch/host.h"
#include "runtime/launch/tensor.h"

// All that knows torch. Nothing links against it: its C functions are looked up at run time, so
// one binary serves every version. Call these with the GIL held.
namespace ds_jit::python {

// Without torch, it has one thread and the default stream.
runtime::Host& torch_host();

bool is_tensor(py::handle object);
void require_tensor(py::handle object, const ArgumentName& name);  // Throws TypeError.

// Throws TypeError or ValueError unless the object is a tensor with memory that a kernel can use.
runtime::Tensor view_tensor(py::handle object, const ArgumentName& name);

// Likewise, with its shape. The array keeps the tensor alive.
runtime::Array array_of(py::handle object, const ArgumentName& name);

// Views that keep their tensors alive, whatever other threads do to the list meanwhile.
struct TensorList {
  TensorList(py::handle sequence, std::string_view name);

  py::tuple objects;
  std::vector<runtime::Tensor> views;
};

}  // namespace ds_jit::python
