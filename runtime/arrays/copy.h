#pragma once

#include <initializer_list>

#include "runtime/arrays/framework.h"
#include "runtime/ops/op.h"

namespace ds_jit::runtime {

const KernelFamily& copy_kernel();

// The widest word that moves the last axis of all these arrays.
int word_bytes_for(std::initializer_list<const Array*> arrays);

// For arrays of one rank, up to five, with any strides. Where `from` is smaller, the rest of `to`
// becomes zeros.
void copy(Framework& framework, const Array& from, const Array& to);

}  // namespace ds_jit::runtime
