#pragma once

#include <cstdint>
#include <span>

#include "python/bindings/bindings.h"
#include "runtime/tensor.h"

// What pin_memory and utils share with the file handles.
namespace ds_jit::python {

// The tensor's storage as flat uint8, whatever its dtype. A copy, if it is not contiguous.
py::object bytes_of_tensor(py::handle tensor);
std::span<char> memory_of(const runtime::Tensor& bytes);

py::object new_locked_tensor(std::int64_t count, py::handle example);
bool free_locked_tensor(py::handle tensor);
bool is_pinned(py::handle tensor);

// `Class` is a py::class_. The buffers belong to the process, whichever handle made them.
template <class Class>
void define_locked_tensors(Class& handle) {
  using namespace py::literals;
  handle.def_static("new_cpu_locked_tensor", new_locked_tensor, "num_elem"_a, "example_tensor"_a);
  handle.def_static("free_cpu_locked_tensor", free_locked_tensor, "tensor"_a);
  handle.def_static("is_pinned", is_pinned, "buffer"_a);
}

}  // namespace ds_jit::python
