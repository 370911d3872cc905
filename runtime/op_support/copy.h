// Copies between GPU arrays with any strides.
#pragma once

#include <initializer_list>

#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime {

extern const ShippedKernel copy_kernel;

// Returns the widest word, in bytes, in which the last axis of all these arrays can be copied.
int word_bytes_for(std::initializer_list<const Array*> arrays);

// The arrays must have the same number of dimensions, at most five. Where `from` is smaller, the
// rest of `to` is filled with zeros.
void copy(Host& host, const Array& from, const Array& to);

}  // namespace ds_jit::runtime
