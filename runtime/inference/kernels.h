#pragma once

#include "runtime/ops/op.h"

namespace ds_jit::runtime::inference {

struct Kernels {
  const KernelFamily& sum;
  const KernelFamily& gate;
  const KernelFamily& normalize;
  const KernelFamily& matvec;
  const KernelFamily& matvec_transposed;
  const KernelFamily& rotate;
  const KernelFamily& softmax;
  const KernelFamily& decode;
};

const Kernels& kernels();

const Op& transformer_inference_op();
const Op& spatial_inference_op();

}  // namespace ds_jit::runtime::inference
