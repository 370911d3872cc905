// Declares the op behind ds_jit.inject.
#pragma once

#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime::generation {

extern const Op op;

}  // namespace ds_jit::runtime::generation
