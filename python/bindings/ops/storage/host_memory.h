// Declares the host-memory helpers that the pin_memory and utils ops share with the file handles.
#pragma once

#include <cstdint>
#include <span>

#include "python/bindings/core/argument_name.h"
#include "python/bindings/core/python.h"
#include "runtime/launch/tensor.h"

namespace ds_jit::python::storage {

// The tensor's storage as flat uint8, whatever its dtype. A copy, if it is not contiguous.
py::object bytes_of_tensor(py::handle tensor, const ArgumentName& name);
std::span<char> memory_of(const runtime::Tensor& bytes);

// A new uint8 tensor on the CPU that suits direct I/O.
py::object new_page_aligned_bytes(std::int64_t count);

bool is_pinned(py::handle tensor);

// Adds the functions for locked tensors to a handle's class. Those tensors belong to the process,
// whichever handle made them.
void define_locked_tensors(py::handle handle_class);

}  // namespace ds_jit::python::storage
