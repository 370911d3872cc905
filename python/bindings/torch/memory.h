// Makes tensors with torch's allocator, and gives them back to Python.
#pragma once

#include "python/bindings/core/python.h"
#include "runtime/launch/array.h"

namespace ds_jit::python {

// These implement Host::empty and Host::clone.
runtime::Array new_array(const runtime::Extents& shape, DType dtype, runtime::Device device);
runtime::Array clone_array(const runtime::Array& array);

// The array's own tensor, a view of that, or None.
py::object tensor_of(const runtime::Array& array);

// Wraps a tensor for Array::owner. Arrays must be created and destroyed with the GIL held.
inline std::shared_ptr<void> owner_of(py::object tensor) {
  return {tensor.release().ptr(), [](void* held) { Py_DECREF(held); }};
}

}  // namespace ds_jit::python
