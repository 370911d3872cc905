// Gives the bindings access to torch's tensors, streams and threads. Nothing links against torch:
// its C functions are looked up at run time, so one binary works with every version. Call these
// with the GIL held.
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

namespace ds_jit::python {

// Until torch is imported, this Host starts its own threads and uses the default stream.
runtime::Host& torch_host();

bool is_tensor(py::handle object);
void require_tensor(py::handle object, const ArgumentName& name);  // Throws TypeError.

// Throws TypeError or ValueError unless the object is a tensor with memory that a kernel can use.
runtime::Tensor view_tensor(py::handle object, const ArgumentName& name);

// Like view_tensor, but for users' kernels, which also take complex and float8 tensors.
runtime::Tensor view_any_tensor(py::handle object, const ArgumentName& name);

// Like view_tensor, but the result also has the shape, and keeps the tensor alive.
runtime::Array array_of(py::handle object, const ArgumentName& name);

// Views that keep their tensors alive, whatever other threads do to the list meanwhile.
struct TensorList {
  TensorList(py::handle sequence, std::string_view name);

  py::tuple objects;
  std::vector<runtime::Tensor> views;
};

}  // namespace ds_jit::python
