// The fixture for the host side of transformer_inference.
#pragma once

#include "runtime/ops/inference/ops.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime::inference {

using namespace testing;
using enum DType;

struct Transformer : OpTest {
  Transformer() : OpTest(transformer_inference) {}
};

}  // namespace ds_jit::runtime::inference
