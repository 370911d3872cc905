#include "runtime/ops/generation/ops.h"

#include "runtime/op_support/copy.h"
#include "runtime/ops/inference/norm.h"
#include "runtime/ops/inference/pointwise.h"

namespace ds_jit::runtime::generation {

const Op op{.name = "generation",
            .borrowed = {{&copy_kernel},
                         {&inference::normalize_kernel},
                         {&inference::sum_kernel},
                         {&inference::gate_kernel}}};

}  // namespace ds_jit::runtime::generation
