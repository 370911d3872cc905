#pragma once

#include "runtime/ops/op.h"

namespace ds_jit::runtime::quantization {

struct Kernels {
  const KernelFamily& quantize;
  const KernelFamily& quantize_8;
  const KernelFamily& quantize_4;
  const KernelFamily& quantize_short;
  const KernelFamily& reduce;
  const KernelFamily& dequantize;
  const KernelFamily& dequantize_8;
  const KernelFamily& dequantize_4;
  const KernelFamily& dequantize_unsigned;
  const KernelFamily& round_to_levels;
  const KernelFamily& encode_floats;
  const KernelFamily& encode_floats_randomly;
  const KernelFamily& decode_floats;
  const KernelFamily& decode_slices;
};

const Kernels& kernels();

const Op& quantizer_op();
const Op& fp_quantizer_op();

}  // namespace ds_jit::runtime::quantization
