// The host side of quantization to integers.

#include "kernels_src/ops/quantization/arguments.h"
#include "runtime/ops/quantization/integers.h"
#include "runtime/ops/quantization/ops.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime::quantization {
namespace {

using namespace ds_jit::quantization;
using namespace testing;
using enum DType;

struct Quantizer : OpTest {
  Quantizer() : OpTest(quantizer) {}

  Array halves(const Extents& shape) { return array(shape, kFloat16); }
};

TEST_CASE_FIXTURE(Quantizer, "a group's size chooses the kernel, and each group gets a row") {
  for (const auto& [size, kernel] : {std::pair{2, "quantize"},
                                     {8, "quantize_packed"},
                                     {30, "quantize"},
                                     {32, "quantize_short"},
                                     {96, "quantize_short"},
                                     {128, "quantize_short"},
                                     {160, "quantize_packed"},
                                     {16392, "quantize_packed"}}) {
    for (const int bits : {8, 4}) {
      for (const int groups : {1, 129}) {
        const Array input = halves({groups, size});
        const bool asymmetric = groups > 1;
        const auto [codes, parameters] = quantize(host, input, groups, {bits, asymmetric});
        const Call call = take_one(kernel);
        const auto given = call.argument<Quantization>();
        CHECK(codes.shape == Extents{groups, size * bits / 8});
        CHECK(codes.dtype == kInt8);
        CHECK(parameters.shape == Extents{groups, asymmetric ? 2 : 1});
        CHECK(parameters.dtype == kFloat32);
        check_covers_rows(call.geometry, groups);
        if (call.name == "quantize_packed") CHECK(call.variant == format_text("float16/{}", bits));
        if (call.name == "quantize_short") CHECK(call.geometry.block[0] * kRunLength >= size);
        CHECK(given.matrix.columns == size);
        CHECK(given.input == address(input));
        CHECK(given.output.codes == address(codes));
        CHECK(given.output.parameters == address(parameters));
        CHECK(given.output.bits == bits);
        CHECK(given.output.asymmetric == asymmetric);
      }
    }
  }
  quantize(host, unaligned({2, 32}, kFloat16), 2, {8});
  CHECK_FALSE(take_one("quantize").argument<Quantization>().matrix.packed);
  check_marked({});
}

TEST_CASE_FIXTURE(Quantizer, "swizzled codes are flat, and error feedback is written in place") {
  const Array input = halves({24, 32});
  CHECK(quantize_swizzled(host, input, 24, {4}, {1, 2, 3}, {})[0].shape == Extents{384});
  const Swizzle swizzle = take_one("quantize_short").argument<Quantization>().swizzle;
  CHECK(Extents{swizzle.slices, swizzle.nodes, swizzle.devices, swizzle.run} ==
        Extents{1, 2, 3, 4});

  const Array error = halves({768});
  quantize_swizzled(host, input, 24, {4}, {1, 2, 3}, {error, 0.5});
  const auto given = take_one("quantize").argument<Quantization>();
  CHECK(given.error == address(error));
  CHECK(given.error_decay == 0.5);
  check_marked({error});

  const Array spread = with_gaps({768}, kFloat16);
  quantize_swizzled(host, input, 24, {4}, {1, 2, 3}, {spread, 0.5});
  take("quantize copy");
  check_marked({spread});

  host.records_gradients = true;
  CHECK_REFUSED(ValueError, "error_feedback requires grad",
                quantize_swizzled(host, input, 24, {4}, {1, 2, 3}, {error, 0.5}));
  CHECK_REFUSED(ValueError, "input requires grad", round_to_levels(host, input, 24, {4}, false));
}

TEST_CASE_FIXTURE(Quantizer, "a reduction is packed only if the groups on both sides are") {
  for (const int input_groups : {4, 16}) {
    const CodesAndParameters input{array({96}, kInt8), array({input_groups})};
    const auto [codes, parameters] = reduce(host, input, input_groups, 3, {4}, 2, {});
    const Call call = take_one("reduce");
    const auto given = call.argument<Quantization>();
    CHECK(codes.shape == Extents{48});
    CHECK(parameters.shape == Extents{3, 1});
    check_covers_rows(call.geometry, 3);
    CHECK(given.matrix.columns == 32);
    CHECK(given.matrix.packed == (input_groups == 4));
    CHECK(given.parts == 2);
    CHECK(given.part_group == 192 / input_groups);
    CHECK(given.addends.codes == address(input[0]));
    CHECK(given.addends.parameters == address(input[1]));
  }
}

TEST_CASE_FIXTURE(Quantizer,
                  "dequantizing sweeps every value, and has kernels for packed float16") {
  for (const DType dtype : {DType::kFloat32, kFloat16}) {
    for (const int bits : {8, 4}) {
      for (const int size : {2, 8, 1026, 4096, 4104}) {
        const Array codes = array({2, size * bits / 8}, kInt8);
        const Array output = dequantize(host, codes, array({2, 2}), 2, {bits, true}, dtype);
        const bool packed = size % 8 == 0;
        const bool special = packed && dtype == kFloat16;
        const Call call = take_one(special ? "dequantize_packed" : "dequantize");
        const auto given = call.argument<Dequantization>();
        CHECK(output.shape == Extents{2, size});
        CHECK(output.dtype == dtype);
        CHECK(call.variant == (special ? format_text("float16/{}", bits) : name_of(dtype)));
        CHECK(given.matrix.packed == packed);
        const int lanes = packed ? 16 / output.element_bytes() : kLooseLanes;
        check_covers(call.blocks(), call.threads() * kIntegerSweep.packets * lanes, output.size());
        CHECK(given.input.codes == address(codes));
        CHECK(given.input.asymmetric);
        CHECK(given.output == address(output));
      }
    }
  }
}

TEST_CASE_FIXTURE(Quantizer, "unsigned codes come with scales and minimums") {
  const Array scales = halves({3});
  const Array minimums = halves({3});
  const Array output = dequantize_unsigned(host, array({24}, kUInt8), scales, minimums, 3, 16, 4);
  const auto given = take_one("dequantize_unsigned").argument<Dequantization>();
  CHECK(output.shape == Extents{3, 16});
  CHECK(output.dtype == kFloat16);
  CHECK(given.scales == address(scales));
  CHECK(given.minimums == address(minimums));
  CHECK_REFUSED(ValueError, "has 24 elements; give it 48",
                dequantize_unsigned(host, array({24}, kUInt8), scales, minimums, 3, 16, 8));
}

TEST_CASE_FIXTURE(Quantizer,
                  "rounding is in place, and draws from the generator only if stochastic") {
  for (const DType dtype : {kFloat32, kFloat16}) {
    for (const bool stochastic : {false, true}) {
      const Array values = array({3, 7}, dtype);
      const std::uint64_t draws = host.draws;
      round_to_levels(host, values, 7, {5}, stochastic);
      const Call call = take_one("round_to_levels");
      const auto given = call.argument<Rounding>();
      CHECK(call.variant == name_of(dtype));
      check_covers_rows(call.geometry, 7);
      CHECK(given.data == address(values));
      CHECK(given.bits == 5);
      CHECK(given.randomness.enabled == stochastic);
      CHECK(host.draws == draws + (stochastic ? 1 : 0));
      CHECK(given.randomness.call == (stochastic ? host.draws : 0));
      check_marked({values});
    }
  }
}

TEST_CASE_FIXTURE(Quantizer, "in a graph, the kernel reads the seed that each replay draws") {
  const auto randomness = [&] {
    round_to_levels(host, array({8}), 1, {5}, true);
    return take_one("round_to_levels").argument<Rounding>().randomness;
  };
  CHECK(randomness().key() == 1);
  host.replayed_seed = array({1}, kInt64);
  const Randomness captured = randomness();
  *reinterpret_cast<std::int64_t*>(host.replayed_seed.data) = 42;
  CHECK(captured.key() == 42);
}

TEST_CASE_FIXTURE(Quantizer, "no values in no groups launch nothing") {
  const auto [codes, parameters] = quantize(host, halves({0}), 0, {8});
  CHECK(dequantize(host, codes, parameters, 0, {8}, kFloat32).shape == Extents{0});
  check_no_calls();
}

TEST_CASE_FIXTURE(Quantizer, "groups and widths that do not fit are refused") {
  const Array input = halves({4, 6});
  const CodesAndParameters coded{array({24}, kInt8), array({4})};
  CHECK_REFUSED(TypeError, "input is float32; convert it to float16",
                quantize(host, array({8}), 1, {8}));
  CHECK_REFUSED(ValueError, "the bit width is 3", quantize(host, input, 4, {3}));
  CHECK_REFUSED(ValueError, "24 values do not divide into 5 groups", quantize(host, input, 5, {8}));
  CHECK_REFUSED(ValueError, "into 0 groups", quantize(host, input, 0, {8}));
  CHECK_REFUSED(ValueError, "a group has 3 values", quantize(host, input, 8, {8}));
  CHECK_REFUSED(ValueError, "[2, 3] is not a multiple of 2",
                quantize(host, halves({2, 3}), 1, {4}));
  CHECK_REFUSED(ValueError, "the tensor is empty", quantize(host, halves({0}), 2, {8}));
  CHECK_REFUSED(ValueError, "devices_per_node, 3",
                quantize_swizzled(host, input, 4, {8}, {1, 1, 3}, {}));
  CHECK_REFUSED(ValueError, "nodes is 0", quantize_swizzled(host, input, 4, {8}, {1, 0, 1}, {}));
  CHECK_REFUSED(ValueError, "error_feedback has 4 elements",
                quantize_swizzled(host, input, 4, {8}, {1, 1, 1}, {halves({4})}));
  CHECK_REFUSED(ValueError, "in_groups is 4", reduce(host, coded, 4, 1, {8}, 3, {}));
  CHECK_REFUSED(ValueError, "parameters has 4 elements; give it 8",
                dequantize(host, coded[0], coded[1], 4, {8, true}, kFloat32));
  CHECK_REFUSED(ValueError, "the bit width is 25", round_to_levels(host, input, 4, {25}, true));
  CHECK(host.draws == 0);
}

}  // namespace
}  // namespace ds_jit::runtime::quantization
