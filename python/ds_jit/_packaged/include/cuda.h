// Packages compare CUDA_VERSION with torch's release, and refuse to be imported if the two differ.
// That guards against a clash of runtimes that cannot happen here, so the value is torch's. In an
// #if, where the constant counts as 0, it stays that of the headers.
#pragma once

#include_next <cuda.h>

static_assert(CUDA_VERSION / 1000 == 12);
