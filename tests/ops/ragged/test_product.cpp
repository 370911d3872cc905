// The host side of cutlass_ops.

#include "kernels_src/ops/ragged/arguments.h"
#include "kernels_src/ops/ragged/tilings.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/product.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime::ragged {
namespace {

using namespace testing;
using namespace ds_jit::ragged;
using enum DType;

struct Products : OpTest {
  Products() : OpTest(product_op) {}

  // Three experts, with a depth of 8.
  Product product_of(int rows, int columns, int bits = 16, DType dtype = kFloat16) {
    return {.output = array({rows, columns}, dtype),
            .input = array({rows, 8}, dtype),
            .weights = bits == 16 ? array({3, 8, columns}, dtype)
                                  : array({3, 8, columns * bits / 8}, kInt8),
            .scales = array({3, columns}, dtype),
            .activation = 6,
            .weight_bits = bits};
  }

  Array ends = array({3}, kInt64);
};

TEST_CASE_FIXTURE(Products, "there are blocks for the worst division of the rows among experts") {
  struct Launch {
    int rows, tile_rows, blocks;
  };
  for (const DType dtype : kHalfTypes) {
    for (const int bits : {16, 8, 4}) {
      // With 19 rows, the experts may have 17, 1 and 1.
      for (const Launch& wanted :
           {Launch{2, 16, 2 * 5}, {18, 16, 3 * 5}, {19, 16, 4 * 5}, {131, 128, 4 * 2}}) {
        const Product product = product_of(wanted.rows, 288, bits, dtype);
        multiply_groups(host, product, ends);
        const Call call = take_one("multiply_groups");
        CHECK(call.variant == format_text("{}/{}/{}", name_of(dtype), bits, wanted.tile_rows));
        CHECK(call.blocks() == wanted.blocks);
        const int anywhere = product_tiling(wanted.tile_rows).shared_bytes(wanted.tile_rows, bits);
        CHECK(anywhere <= 99 * 1024);
        const bool has_warpgroups = wanted.tile_rows == kManyRows;  // The stand-in GPU is sm_90.
        CHECK(call.geometry.shared_bytes == (has_warpgroups ? kWarpgroupSharedBytes : anywhere));
        CHECK(call.threads() ==
              (has_warpgroups ? kWarpgroupThreads : product_tiling(wanted.tile_rows).threads()));
        check_marked({product.output});
      }
    }
  }
  multiply_groups(host, product_of(0, 8), ends);
  check_no_calls();
}

TEST_CASE_FIXTURE(Products, "an unaligned output is written through a copy") {
  Product product = product_of(4, 32);
  product.output = unaligned({4, 32}, kFloat16);
  multiply_groups(host, product, ends);
  take("multiply_groups copy");
  check_marked({product.output});
}

TEST_CASE_FIXTURE(Products, "a single matrix has no axis of experts") {
  Product product = product_of(4, 32, 4);
  CHECK_REFUSED(ValueError, "weight has the shape [3, 8, 16]; give it [8, 16]",
                multiply(host, product));
  product.weights = product.weights.at(1);
  product.scales = product.scales.at(1);
  multiply(host, product);
  const auto arguments = take_one("multiply_groups").argument<GroupedProduct>();
  CHECK(arguments.expert_ends == nullptr);
  CHECK(arguments.weights == address(product.weights));
  CHECK(Extents{arguments.experts, arguments.rows, arguments.depth, arguments.columns} ==
        Extents{1, 4, 8, 32});
}

TEST_CASE_FIXTURE(Products, "a product that the kernel cannot compute is refused") {
  Product product = product_of(4, 32, 8);
  CHECK_REFUSED(ValueError, "with 4-bit weights, pad them to a multiple of 32",
                multiply_groups(host, product_of(4, 48, 4), ends));
  CHECK_REFUSED(ValueError, "give it [2, 8, 32]",
                multiply_groups(host, product, array({2}, kInt64)));
  CHECK_REFUSED(TypeError, "total_rows_before_expert is int32",
                multiply_groups(host, product, array({3}, kInt32)));
  product.activation = 5;
  CHECK_REFUSED(ValueError, "activation is 5", multiply_groups(host, product, ends));
  product.scales = {};
  CHECK_REFUSED(TypeError, "scales is None", multiply_groups(host, product, ends));
}

}  // namespace
}  // namespace ds_jit::runtime::ragged
