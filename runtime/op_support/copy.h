#pragma once

#include <initializer_list>

#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime {

extern const ShippedKernel copy_kernel;

// The widest word that moves the last axis of all these arrays.
int word_bytes_for(std::initializer_list<const Array*> arrays);

// For arrays of one rank, up to five, with any strides. Where `from` is smaller, the rest of `to`
// becomes zeros.
void copy(Host& host, const Array& from, const Array& to);

}  // namespace ds_jit::runtime
