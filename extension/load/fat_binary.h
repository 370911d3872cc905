// Puts a module into the form in which CUDA's runtime takes one.
#pragma once

#include "cache/entry.h"

namespace ds_jit::extension {

// The argument of __cudaRegisterFatBinary. It is never freed, since the runtime reads it lazily.
void* keep_for_runtime(const cache::Entry& module);

}  // namespace ds_jit::extension
