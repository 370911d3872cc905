// The host side of biases, activations and residuals.

#include "runtime/ops/inference/pointwise.h"
#include "tests/ops/inference/inference_test.h"

namespace ds_jit::runtime::inference {
namespace {

struct Spatial : OpTest {
  Spatial() : OpTest(spatial_inference) {}
};

TEST_CASE_FIXTURE(Transformer, "a bias is added in place, in tiles that cover the input") {
  for (const DType dtype : kFloatTypes) {
    for (const Extents& shape : {Extents{1}, {3, 7}, {2, 5, 8}, {9, 1024}, {8, 1032}}) {
      const Array input = array(shape, dtype);
      const Array bias = array({shape[-1]}, dtype);
      CHECK(address(bias_activation(host, input, bias, Activation::kRelu)) == address(input));
      const Call call = take_one("sum");
      const auto sum = call.argument<Sum>();
      CHECK(call.variant == name_of(dtype));
      CHECK(sum.matrix.rows == input.rows());
      CHECK(sum.matrix.columns == shape[-1]);
      CHECK(sum.matrix.packed == (shape[-1] % 8 == 0));
      check_covers_tiles(call.geometry, sum.matrix, dtype);
      CHECK(sum.terms[0].data == address(input));
      CHECK(sum.terms[1].data == nullptr);
      CHECK(sum.biases[0] == address(bias));
      CHECK(sum.activation == Activation::kRelu);
      CHECK(sum.output == address(input));
      check_marked({input});
    }
  }
}

TEST_CASE_FIXTURE(Transformer, "an empty input launches nothing") {
  CHECK(bias_activation(host, array({0, 8}), array({8}), Activation::kNone).shape == Extents{0, 8});
  CHECK(gated_activation(host, array({3, 0}), {}, Activation::kSilu).shape == Extents{3, 0});
  check_no_calls();
}

TEST_CASE_FIXTURE(Transformer, "any one unaligned operand makes a sum go by single elements") {
  for (const int odd_one : {0, 1, 2, 3}) {
    const auto operand = [&](int place, const Extents& shape) {
      return place == odd_one ? unaligned(shape) : array(shape);
    };
    bias_residual(host, operand(0, {5, 512}), operand(1, {5, 512}), operand(2, {512}));
    const Call call = take_one("sum");
    CHECK(call.argument<Sum>().matrix.packed == (odd_one == 3));
    check_covers_tiles(call.geometry, call.argument<Sum>().matrix, kFloat32);
  }
}

TEST_CASE_FIXTURE(Transformer, "an input with gaps is left alone, and a copy gets the bias") {
  const Array input = with_gaps({2, 8});
  const Array output = bias_activation(host, input, on_cpu({1}), Activation::kNone);
  const auto sum = take_one("sum").argument<Sum>();
  CHECK(output.is_contiguous());
  CHECK(sum.output == address(output));
  CHECK(sum.biases[0] == nullptr);
  check_marked({output});
}

TEST_CASE_FIXTURE(Transformer, "a target with gaps gets its result copied back") {
  const Array all = numbered({4, 6});
  const Values before = values_of(all);
  const Array target = all.narrowed(1, 1, 4);
  CHECK(address(vector_add(host, target, array({16}), 0.25)) == address(target));
  const auto sum = take("sum copy")[0].argument<Sum>();
  CHECK(sum.output != address(target));
  CHECK(sum.terms[0].weight == 0.25);
  CHECK(sum.terms[1].weight == 1);
  CHECK(values_of(all) == before);  // No sum ran, so each value must have found its way home.
  check_marked({all});
}

TEST_CASE_FIXTURE(Transformer,
                  "writing to a tensor that requires grad is refused, and reading is not") {
  const Array x = array({1, 2, 8});
  const Array bias = array({8});
  host.records_gradients = true;
  gated_activation(host, array({8}), {}, Activation::kSilu);
  take("gate");
  CHECK_REFUSED(ValueError, "a requires grad", vector_add(host, x, x, 1));
  CHECK_REFUSED(ValueError, "torch.no_grad()", bias_activation(host, x, bias, Activation::kRelu));
  CHECK_REFUSED(ValueError, "input requires grad", bias_residual(host, x, x, bias));
  CHECK_REFUSED(ValueError, "output requires grad", mix_experts(host, x, array({16}), x));
  CHECK_REFUSED(ValueError, "residual requires grad",
                residual_add_bias(host, x, x, x, bias, bias, 1, true, true, true));
}

TEST_CASE_FIXTURE(Transformer, "a gate halves the channels") {
  for (const DType dtype : kFloatTypes) {
    for (const int half : {1, 6, 8, 1032}) {
      const Array input = array({2, 3, 2LL * half}, dtype);
      const Array bias = array({2LL * half}, dtype);
      const Array output = gated_activation(host, input, bias, Activation::kSilu);
      const Call call = take_one("gate");
      const auto gating = call.argument<Gating>();
      CHECK(output.shape == Extents{2, 3, half});
      CHECK(output.dtype == dtype);
      CHECK(call.variant == name_of(dtype));
      CHECK(gating.matrix.columns == half);
      CHECK(gating.matrix.packed == (half % 8 == 0));
      check_covers_tiles(call.geometry, gating.matrix, dtype);
      CHECK(gating.input == address(input));
      CHECK(gating.bias == address(bias));
      CHECK(gating.output == address(output));
    }
  }
  check_marked({});
}

TEST_CASE_FIXTURE(Transformer, "the end of a layer shares among the ranks what they all have") {
  const Array hidden = array({2, 8});
  const Array residual = array({2, 8});
  const Array attention = array({2, 8});
  const Array first = array({8});
  const Array last = array({8});
  const auto sum_with = [&](bool after_attention, bool add_bias, bool pre_norm) {
    residual_add_bias(host, hidden, residual, attention, first, last, 4, after_attention, add_bias,
                      pre_norm);
    check_marked({residual});
    return take_one("sum").argument<Sum>();
  };
  const auto weights_of = [](const Sum& sum) {
    return Values{sum.terms[0].weight, sum.terms[1].weight, sum.terms[2].weight, sum.bias_weight};
  };

  const Sum serial = sum_with(true, false, true);
  CHECK(weights_of(serial) == Values{0.25, 0.25, 1, 0.25});
  CHECK(serial.terms[0].data == address(residual));
  CHECK(serial.terms[1].data == address(attention));
  CHECK(serial.terms[2].data == address(hidden));
  CHECK(serial.biases[0] == address(first));
  CHECK(serial.biases[1] == address(last));

  CHECK(weights_of(sum_with(false, true, true)) == Values{0.25, 1, 1, 0.25});
  CHECK(sum_with(false, true, true).biases[0] == address(first));
  CHECK(sum_with(false, false, true).biases[0] == nullptr);

  const Sum post_norm = sum_with(true, true, false);
  CHECK(weights_of(post_norm) == Values{1, 1, 0, 1});
  CHECK(post_norm.terms[1].data == address(hidden));
  CHECK(post_norm.biases[0] == address(last));
  CHECK_REFUSED(
      ValueError, "mp_size is 0",
      residual_add_bias(host, hidden, residual, attention, first, last, 0, true, true, true));
}

TEST_CASE_FIXTURE(Transformer, "experts are mixed by the two halves of the coefficients") {
  const Array residual = array({3, 8});
  const Array coefficients = array({2, 8});
  const Array output = array({3, 8});
  mix_experts(host, residual, coefficients, output);
  const auto sum = take_one("sum").argument<Sum>();
  CHECK(sum.terms[0].data == address(output));
  CHECK(sum.terms[0].factors == address(coefficients.at(1)));
  CHECK(sum.terms[1].data == address(residual));
  CHECK(sum.terms[1].factors == address(coefficients.at(0)));
  check_marked({output});
  CHECK_REFUSED(ValueError, "coef has 8 elements; give it 16",
                mix_experts(host, residual, array({8}), output));
}

TEST_CASE_FIXTURE(Transformer, "operands that do not suit each other are refused by name") {
  const auto add = [&](const Array& input, const Array& bias) {
    bias_activation(host, input, bias, Activation::kNone);
  };
  const Array input = array({2, 8});
  CHECK_REFUSED(TypeError, "input is None", add({}, {}));
  CHECK_REFUSED(ValueError, "input is on the CPU", add(on_cpu({8}), {}));
  CHECK_REFUSED(ValueError, "input has no dimensions", add(array({}), {}));
  CHECK_REFUSED(TypeError, "input is int32; convert it to float32 or float16 or bfloat16",
                add(array({8}, kInt32), {}));
  CHECK_REFUSED(TypeError, "bias is float16 and input is float32",
                add(input, array({8}, kFloat16)));
  CHECK_REFUSED(ValueError, "bias is on cuda:0 and input is on cuda:1",
                add(input, host.empty({8}, kFloat32, {0})));
  CHECK_REFUSED(ValueError, "bias has 7 elements; give it 8", add(input, array({7})));
  CHECK_REFUSED(ValueError, "residual has the shape [8, 2]; give it [2, 8]",
                bias_residual(host, input, array({8, 2}), {}));
  CHECK_REFUSED(ValueError, "input has 7 channels",
                gated_activation(host, array({7}), {}, Activation::kSilu));
}

TEST_CASE_FIXTURE(Spatial, "images in channels-last order are read where they lie, and stay so") {
  for (const DType dtype : kFloatTypes) {
    const Array images = array({2, 3, 5, 8}, dtype).transposed(2, 3).transposed(1, 2);
    const Array bias = array({8}, dtype);
    const Array other_bias = array({8}, dtype);
    const Array output = add_channel_biases(host, images, bias, images, other_bias);
    const Call call = take_one("sum");
    const auto sum = call.argument<Sum>();
    CHECK(output.shape == Extents{2, 8, 3, 5});
    CHECK(output.strides == images.strides);
    CHECK(call.variant == name_of(dtype));
    CHECK(sum.matrix.rows == 30);
    CHECK(sum.terms[0].data == address(images));
    CHECK(sum.terms[1].data == address(images));
    CHECK(sum.biases[0] == address(bias));
    CHECK(sum.biases[1] == address(other_bias));
    CHECK(sum.output == address(output));
  }
  check_marked({});
}

TEST_CASE_FIXTURE(Spatial, "other images are reordered first, and other shapes are refused") {
  const Array planar = array({2, 8, 3, 5});
  CHECK(add_channel_biases(host, planar, array({8}), {}, {}).strides == Extents{120, 1, 40, 8});
  CHECK(take_one("sum").argument<Sum>().terms[0].data != address(planar));
  CHECK(add_channel_biases(host, array({2, 3, 8}), array({8}), {}, {}).shape == Extents{2, 3, 8});
  CHECK_REFUSED(ValueError, "or as 4-D images",
                add_channel_biases(host, array({3, 8}), array({8}), {}, {}));
  CHECK_REFUSED(ValueError, "other has the shape [8]",
                add_channel_biases(host, planar, array({8}), array({8}), {}));
  CHECK_REFUSED(ValueError, "bias has 5 elements; give it 8",
                add_channel_biases(host, planar, array({5}), {}, {}));
}

}  // namespace
}  // namespace ds_jit::runtime::inference
