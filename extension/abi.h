// The one contract between ds_jit and extension code: the C functions through which an extension
// reaches the system, Python, torch and CUDA, and the structs that they take. Both sides compile
// it.
//
// An extension calls each function as ds_jit_NAME, from any thread, with or without the GIL. Those
// of abi/python.h say where they differ.
#pragma once

#include "abi/cuda.h"
#include "abi/python.h"
#include "abi/system.h"
#include "abi/torch.h"

// Those that python/bindings/extension/ implements.
#define DS_JIT_DETAIL_BINDING_IMPORTS(apply) \
  DS_JIT_DETAIL_WAITING_IMPORTS(apply)       \
  DS_JIT_DETAIL_PYTHON_IMPORTS(apply)        \
  DS_JIT_DETAIL_TORCH_IMPORTS(apply) DS_JIT_DETAIL_CUDA_IMPORTS(apply)
