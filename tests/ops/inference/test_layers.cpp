// The host side of norms, products with weights, and MLPs.

#include "kernels_src/ops/quantization/arguments.h"
#include "runtime/ops/inference/layers.h"
#include "tests/ops/inference/inference_test.h"

namespace ds_jit::runtime::inference {
namespace {

struct Layers : Transformer {
  Norm::Weights norm_weights() { return {array({8}), array({8}), 0.5}; }

  // From 8 channels to 16, and back from all of them or from their gated half.
  MlpWeights mlp_weights(int type) {
    return {{array({8, 16})}, array({16}), type, {array({type < 3 ? 16 : 8, 8})}};
  }
};

TEST_CASE_FIXTURE(Layers, "a norm has a row of threads for each row of the input") {
  for (const DType dtype : kFloatTypes) {
    for (const Extents& shape : {Extents{1}, {129, 7}, {5, 13, 8}, {3, 1024}, {2, 16392}}) {
      const Array input = array(shape, dtype);
      const Array gamma = array({shape[-1]}, dtype);
      const Array output = norm_of(host, input, {gamma, {}, 0.5});
      const Call call = take_one("normalize");
      const auto norm = call.argument<Normalization>();
      CHECK(output.shape == shape);
      CHECK(output.dtype == dtype);
      CHECK(call.variant == name_of(dtype));
      check_covers_rows(call.geometry, input.rows());
      CHECK(norm.matrix.packed == (shape[-1] % 8 == 0));
      CHECK(norm.input == address(input));
      CHECK(norm.gamma == address(gamma));
      CHECK(norm.beta == nullptr);
      CHECK(norm.sum == nullptr);
      CHECK(norm.epsilon == 0.5);
      CHECK(norm.output == address(output));
    }
  }
  CHECK(norm_of(host, array({0, 8}), norm_weights()).shape == Extents{0, 8});
  check_no_calls();
}

TEST_CASE_FIXTURE(Layers,
                  "a norm can keep its sum, and is packed only if every operand is aligned") {
  for (int odd_one = 0; odd_one <= 5; ++odd_one) {
    std::array<Array, 5> given;
    for (int i = 0; i < 5; ++i) given[i] = i == odd_one ? unaligned({8}) : array({8});
    const auto [output, sum] =
        norm_and_sum(host, given[0], layer_norm_of(given[1], given[2], 0), given[3], given[4]);
    const auto norm = take_one("normalize").argument<Normalization>();
    CHECK(norm.matrix.packed == (odd_one == 5));
    CHECK(norm.beta == address(given[2]));
    CHECK(norm.residual == address(given[3]));
    CHECK(norm.bias == address(given[4]));
    CHECK(norm.output == address(output));
    CHECK(norm.sum == address(sum));
  }
  check_marked({});
}

TEST_CASE_FIXTURE(Layers, "a few rows take one launch, whose strips cover the outputs") {
  for (const DType dtype : kFloatTypes) {
    const std::int64_t lanes = 16 / traits_of(dtype).size;
    for (const auto& [packets, strip] :
         {std::pair{1, 2}, {383, 2}, {384, 4}, {767, 4}, {768, 8}, {769, 8}}) {
      const Array weight = array({8, packets * lanes}, dtype);
      const Array bias = array({packets * lanes}, dtype);
      const Array output = product(host, array({2, 2, 8}, dtype), {weight}, bias);
      const Call call = take_one("matvec");
      const auto matvec = call.argument<Matvec>();
      CHECK(output.shape == Extents{2, 2, packets * lanes});
      CHECK(call.variant == name_of(dtype));
      CHECK(call.geometry.block == std::array{128U, 4U, 1U});
      CHECK(matvec.strip == strip);
      check_covers(call.blocks(), strip * lanes, matvec.outputs);
      CHECK(matvec.source.matrix.rows == 4);
      CHECK(matvec.source.gamma == nullptr);
      CHECK(matvec.weight == address(weight));
      CHECK(matvec.bias == address(bias));
      CHECK(matvec.output == address(output));
    }
  }
}

TEST_CASE_FIXTURE(Layers, "a transposed or int8 weight gets a warp for each output") {
  for (const DType dtype : kFloatTypes) {
    for (const int outputs : {1, 16, 17}) {
      product(host, array({8}, dtype), {.values = array({outputs, 8}, dtype), .transposed = true},
              {});
      const Call call = take_one("matvec_transposed");
      CHECK(call.variant == name_of(dtype) + "/" + name_of(dtype));
      check_covers(call.blocks(), call.threads() / gpu::kWarp, outputs);
      CHECK(call.argument<Matvec>().scales == nullptr);
    }
    const Array scales = array({3});
    product(host, array({8}, dtype), {array({12, 8}, kInt8), scales, true}, {});
    const Call call = take_one("matvec_transposed");
    CHECK(call.variant == name_of(dtype) + "/int8");
    CHECK(call.argument<Matvec>().scales == address(scales));
    CHECK(call.argument<Matvec>().outputs_per_scale == 4);
  }
}

TEST_CASE_FIXTURE(Layers, "shared memory holds the rows or the warps' totals, up to 47 KiB") {
  const auto multiply_rows_of = [&](int inputs) {
    product(host, array({4, inputs}), {array({inputs, 4})}, {});
  };
  multiply_rows_of(4);
  CHECK(take_one("matvec").geometry.shared_bytes == kMatvecScratchBytes);
  multiply_rows_of(3008);
  CHECK(take_one("matvec").geometry.shared_bytes == 47 << 10);
  multiply_rows_of(3012);
  take("gemm");
}

TEST_CASE_FIXTURE(Layers, "what one launch cannot take goes to cuBLAS, and comes out right") {
  const auto check_product = [&](const Array& input, const Array& weight, bool transposed) {
    const Array output = product(host, input, {.values = weight, .transposed = transposed}, {});
    take("gemm");
    CHECK(values_of(output) == product_of(input, transposed ? weight.transposed(0, 1) : weight));
  };
  check_product(numbered({5, 8}), numbered({8, 4}), false);
  check_product(numbered({2, 3, 8}), numbered({4, 8}), true);
  check_product(numbered({8, 5}).transposed(0, 1), numbered({4, 8}).transposed(0, 1), false);
  check_product(numbered({1, 7}), numbered({7, 4}), false);
  check_product(numbered({1, 8}), numbered({8, 3}), false);
  check_product(numbered({5, 1}), numbered({3, 1}), true);
  check_product(numbered({9}).narrowed(0, 1, 8), numbered({8, 4}), false);
  check_product(numbered({8}), numbered({33}).narrowed(0, 1, 32).reshaped({8, 4}), false);
}

TEST_CASE_FIXTURE(Layers, "a product over nothing is zeros, and one of nothing launches nothing") {
  CHECK(values_of(product(host, array({2, 0}), {array({0, 3})}, {})) == Values(6));
  take("copy");
  CHECK(product(host, array({0, 8}), {array({8, 4})}, array({4})).shape == Extents{0, 4});
  CHECK(product(host, array({1, 8}), {array({8, 0})}, {}).shape == Extents{1, 0});
  check_no_calls();
}

TEST_CASE_FIXTURE(Layers, "an int8 weight is dequantized for a larger product") {
  for (const DType dtype : kFloatTypes) {
    const Array weight = array({12, 8}, kInt8);
    product(host, array({5, 8}, dtype), {weight, array({3}), true}, {});
    const auto steps = take(dtype == kFloat16 ? "dequantize_packed gemm" : "dequantize gemm");
    const auto decoding = steps[0].argument<ds_jit::quantization::Dequantization>();
    CHECK(decoding.input.codes == address(weight));
    CHECK(decoding.matrix.rows == 3);
    CHECK(decoding.matrix.columns == 32);
    CHECK(steps[1].gemm.a_is_transposed);
  }
  const Array values = dequantize_weight(host, unaligned({4, 8}, kInt8), array({4}), 2, kFloat16);
  CHECK(values.shape == Extents{4, 8});
  CHECK(take_one("dequantize").variant == "float16");
}

TEST_CASE_FIXTURE(Layers, "a norm joins a product of few rows, and precedes a larger one") {
  const Norm::Weights weights = norm_weights();
  const auto [output, normed] = normed_product(host, array({4, 8}), weights, {array({8, 4})}, {});
  const auto matvec = take_one("matvec").argument<Matvec>();
  CHECK(matvec.source.gamma == address(weights.gamma));
  CHECK(matvec.source.output == address(normed));
  CHECK(matvec.output == address(output));

  const auto larger = normed_product(host, array({5, 8}), weights, {array({8, 4})}, array({4}));
  const auto steps = take("normalize gemm sum");
  CHECK(steps[0].argument<Normalization>().output == address(larger[1]));
  CHECK(steps[2].argument<Sum>().output == address(larger[0]));
}

TEST_CASE_FIXTURE(Layers, "an MLP activates after its first product, or gates before its second") {
  using enum Activation;
  constexpr std::array kPlain{kNone, kTanhGelu, kRelu, kNone, kNone};
  constexpr std::array kGates{kNone, kNone, kNone, kExactGelu, kSilu};
  for (int type = 0; type <= 4; ++type) {
    CHECK(mlp(host, array({1, 8}), mlp_weights(type)).shape == Extents{1, 8});
    const auto fused = take("matvec matvec");
    CHECK(fused[0].argument<Matvec>().activation == kPlain[type]);
    CHECK(fused[1].argument<Matvec>().gate == kGates[type]);
    CHECK(fused[1].argument<Matvec>().source.input == fused[0].argument<Matvec>().output);

    CHECK(mlp(host, array({5, 8}), mlp_weights(type)).shape == Extents{5, 8});
    const auto steps = take(type < 3 ? "gemm sum gemm" : "gemm sum gate gemm");
    CHECK(steps[1].argument<Sum>().activation == kPlain[type]);
    if (type < 3) continue;
    CHECK(steps[2].argument<Gating>().activation == kGates[type]);
    CHECK(gate_of_type(type) == kGates[type]);
  }
}

TEST_CASE_FIXTURE(Layers, "an MLP beside attention normalizes the residual alone") {
  const Array input = array({1, 8});
  const Array residual = array({1, 8});
  const Array bias = array({8});
  for (const bool after : {true, false}) {
    const auto [output, normed] =
        mlp_gemm(host, input, residual, bias, norm_weights(), mlp_weights(kGeluType), after);
    const auto steps = take("matvec matvec");
    const Normalization source = steps[0].argument<Matvec>().source;
    CHECK(source.input == address(after ? input : residual));
    CHECK(source.residual == (after ? address(residual) : nullptr));
    CHECK(source.bias == (after ? address(bias) : nullptr));
    CHECK(source.output == address(normed));
    CHECK(steps[1].argument<Matvec>().output == address(output));
  }
  check_marked({});
}

TEST_CASE_FIXTURE(Layers, "an RMS MLP updates the residual in a launch of its own") {
  const Array residual = array({1, 8});
  const auto results = rms_mlp_gemm(host, array({1, 8}), residual, array({8}), 0, mlp_weights(4));
  CHECK(address(results[1]) == address(residual));
  CHECK(take("normalize matvec matvec")[0].argument<Normalization>().sum == address(residual));
  check_marked({residual});

  const Array spread = with_gaps({1, 8});
  rms_mlp_gemm(host, array({1, 8}), spread, array({8}), 0, mlp_weights(4));
  take("normalize matvec matvec copy");
  check_marked({spread});
}

TEST_CASE_FIXTURE(Layers, "tokens are dispatched to experts by a transposed product") {
  for (const int tokens : {1, 5}) {
    const Array routes = numbered({tokens, 2, 3});
    const Array hidden = numbered({tokens, 4});
    const Array output = dispatch_to_experts(host, routes, hidden);
    CHECK(output.shape == Extents{2, 3, 4});
    CHECK(values_of(output) == product_of(routes.reshaped({tokens, 6}).transposed(0, 1), hidden));
  }
  CHECK(values_of(dispatch_to_experts(host, array({0, 2, 3}), array({0, 4}))) == Values(24));
  CHECK_REFUSED(ValueError, "W has the shape [4, 4]; give it [5, 4]",
                dispatch_to_experts(host, array({5, 2, 3}), array({4, 4})));
}

TEST_CASE_FIXTURE(Layers, "a bad weight is refused before anything runs") {
  const Array input = array({5, 8});
  CHECK_REFUSED(TypeError, "beta is None", layer_norm_of(array({8}), {}, 0));
  CHECK_REFUSED(ValueError, "gamma has 4 elements", norm_of(host, input, {array({4}), {}, 0}));
  CHECK_REFUSED(ValueError, "give it as [8, outputs]",
                normed_product(host, input, norm_weights(), {array({4, 8})}, {}));
  CHECK_REFUSED(ValueError, "give it as [outputs, 8]",
                product(host, input, {.values = array({8, 4}), .transposed = true}, {}));
  CHECK_REFUSED(TypeError, "weight is float32; convert it to int8",
                product(host, input, {array({4, 8}), array({1}), true}, {}));
  CHECK_REFUSED(ValueError, "4 rows has 3 groups and 3 scales",
                product(host, input, {array({4, 8}, kInt8), array({3}), true}, {}));
  CHECK_REFUSED(ValueError, "has 4 groups and 2 scales",
                dequantize_weight(host, array({4, 8}, kInt8), array({2}), 4, kFloat32));
  CHECK_REFUSED(ValueError, "the activation's type is 5", mlp(host, input, mlp_weights(5)));
  CHECK_REFUSED(ValueError, "a gated activation's type is 2", gate_of_type(2));
  CHECK_REFUSED(ValueError, "weight_interm has 7 channels",
                mlp(host, input, {{array({8, 7})}, {}, 3, {array({3, 8})}}));
  CHECK_REFUSED(TypeError, "residual is None",
                mlp_gemm(host, input, {}, {}, norm_weights(), mlp_weights(0), true));
  CHECK_REFUSED(
      ValueError, "weight_out has the shape [16, 8]",
      rms_mlp_gemm(host, input, input, array({8}), 0, {{array({8, 16})}, {}, 4, {array({16, 8})}}));
}

}  // namespace
}  // namespace ds_jit::runtime::inference
