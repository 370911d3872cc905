// Runs a stack on many rows at once: a prompt, or one token each of a large batch. The matrix
// products go to cuBLAS and attention to the framework.
#pragma once

#include "runtime/ops/generation/request.h"

namespace ds_jit::runtime::generation {

// The request must have been checked.
HiddenStates run_prompt(Host& host, const Stack& stack, const Request& request,
                        const KvBuffer& cache);

}  // namespace ds_jit::runtime::generation
