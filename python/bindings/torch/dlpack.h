// Reads torch tensors and other libraries' arrays through DLPack.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <optional>
#include <span>

#include "python/bindings/core/argument_name.h"
#include "python/bindings/core/python.h"
#include "runtime/launch/host.h"
#include "runtime/launch/tensor.h"

namespace ds_jit::python {

// Empty strides mean row-major.
void set_shape(runtime::Tensor& tensor, std::span<const std::int64_t> shape,
               std::span<const std::int64_t> strides);

// Throws ValueError if the view is on a device that ds_jit does not support. `object` is its owner.
runtime::Tensor tensor_from(const DLTensor& view, py::handle object, const ArgumentName& name);

// Throws TypeError or ValueError unless kernels support the dtype and the address is aligned for
// it.
void check_elements(const runtime::Tensor& tensor, py::handle object, const ArgumentName& name);

[[noreturn]] void refuse_device(py::handle object, const ArgumentName& name);
[[noreturn]] void refuse_dtype(py::handle object, const ArgumentName& name);

runtime::Axes axes_of(const DLTensor& view);

// Any library's array, read through __dlpack__. The view lasts as long as the capsule.
struct ForeignArray {
  // The array's library makes `stream` wait for its pending work. The default is the host's current
  // stream.
  ForeignArray(py::handle object, const ArgumentName& name, runtime::Host& host,
               std::optional<void*> stream);

  py::object capsule;
  runtime::Tensor view;
};

}  // namespace ds_jit::python
