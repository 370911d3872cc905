#include "runtime/ops/ragged/ops.h"

#include "runtime/op_support/copy.h"

namespace ds_jit::runtime::ragged {

const Op device_op{.name = "ragged_device_ops", .borrowed = {{&copy_kernel}}};
const Op product_op{.name = "cutlass_ops", .borrowed = {{&copy_kernel}}};

}  // namespace ds_jit::runtime::ragged
