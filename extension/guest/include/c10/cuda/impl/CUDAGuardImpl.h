#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

namespace c10::cuda::impl {
using CUDAGuardImpl = ds_jit::extension::GpuGuardImpl;
}
