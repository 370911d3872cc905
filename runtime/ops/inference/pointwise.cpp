#include "runtime/ops/inference/pointwise.h"

#include "base/error.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/inference/ops.h"

namespace ds_jit::runtime::inference {

const ShippedKernel sum_kernel({.file = "ops/inference/pointwise.cu",
                                .function = "inference::sum",
                                .variants = each_of(kFloatTypes),
                                .ops = {&transformer_inference, &spatial_inference}});

const ShippedKernel gate_kernel({.file = "ops/inference/pointwise.cu",
                                 .function = "inference::gate",
                                 .variants = each_of(kFloatTypes),
                                 .ops = {&transformer_inference}});

namespace {

Sum::Term term(const Array& array, float weight = 1) { return {array.data, nullptr, weight}; }

// `sum` has the biases and the activation.
void add_up(Host& host, std::initializer_list<Sum::Term> terms, Sum sum, const Array& output) {
  sum.matrix = matrix_of(output.rows(), output.columns(), output.dtype,
                         {output.data, sum.biases[0], sum.biases[1]});
  std::ranges::copy(terms, sum.terms);
  for (const Sum::Term& each : terms) {
    sum.matrix.packed = sum.matrix.packed && are_aligned({each.data, each.factors});
  }
  sum.output = output.data;
  launch(host, sum_kernel, output, by_tiles(sum.matrix, output.dtype), sum);
}

Sum biases(const Array& first, const Array& second = {}, float weight = 1) {
  return {.biases = {first.data, second.data}, .bias_weight = weight};
}

Array channels_last(const Array& images) { return images.transposed(1, 2).transposed(2, 3); }

}  // namespace

std::int64_t gated_size(std::int64_t channels, std::string_view name) {
  if (channels % 2 != 0) {
    fail<ValueError>("{} has {} channels; a gated activation needs an even number", name, channels);
  }
  return channels / 2;
}

void add_bias(Host& host, const Array& values, const Array& bias, Activation activation) {
  Sum sum = biases(bias);
  sum.activation = activation;
  add_up(host, {term(values)}, sum, values);
}

Array gate(Host& host, const Array& input, const Array& bias, Activation activation) {
  Array output = host.empty(input.shape.with(-1, gated_size(input.columns(), "input")), input);
  const Gating gating{
      .matrix = matrix_of(output.rows(), output.columns(), input.dtype, {input.data, bias.data}),
      .input = input.data,
      .bias = bias.data,
      .activation = activation,
      .output = output.data};
  launch(host, gate_kernel, output, by_tiles(gating.matrix, output.dtype), gating);
  return output;
}

Array bias_activation(Host& host, const Array& input, const Array& bias, Activation activation) {
  const Operands operands(host, input, "input");
  operands.check_writable(input, "input");
  Array values = operands.contiguous(input, "input");
  add_bias(host, values, operands.with_size_or_absent(bias, "bias", input.columns()), activation);
  operands.finish_writing(values, values);
  return values;
}

Array bias_residual(Host& host, const Array& input, const Array& residual, const Array& bias) {
  const Operands operands(host, input, "input");
  operands.check_writable(input, "input");
  Array values = operands.contiguous(input, "input");
  add_up(host, {term(values), term(operands.with_shape(residual, "residual", input.shape))},
         biases(operands.with_size_or_absent(bias, "bias", input.columns())), values);
  operands.finish_writing(values, values);
  return values;
}

Array gated_activation(Host& host, const Array& input, const Array& bias, Activation activation) {
  const Operands operands(host, input, "input");
  return gate(host, operands.contiguous(input, "input"),
              operands.with_size_or_absent(bias, "bias", input.columns()), activation);
}

Array residual_add_bias(Host& host, const Array& hidden, const Array& residual,
                        const Array& attention, const Array& attention_bias,
                        const Array& final_bias, int ranks, bool mlp_after_attention,
                        bool add_attention_bias, bool pre_norm) {
  const Operands operands(host, residual, "residual");
  const float share = 1 / static_cast<float>(require_between(ranks, "mp_size", 1));
  operands.check_writable(residual, "residual");
  const Array output = operands.contiguous(residual, "residual");
  const Array mlp = operands.with_shape(hidden, "hidden_state", residual.shape);
  const Array last = operands.with_size_or_absent(final_bias, "final_bias", residual.columns());

  if (mlp_after_attention && !pre_norm) {
    add_up(host, {term(output), term(mlp)}, biases(last), output);
  } else {
    const Array attended = operands.with_shape(attention, "attention_output", residual.shape);
    const Array first =
        mlp_after_attention || add_attention_bias
            ? operands.with_size_or_absent(attention_bias, "attention_bias", residual.columns())
            : Array();
    // Attention's output has been summed over the ranks already, if the MLP needed it.
    add_up(host, {term(output, share), term(attended, mlp_after_attention ? share : 1), term(mlp)},
           biases(first, last, share), output);
  }
  operands.finish_writing(residual, output);
  return residual;
}

Array vector_add(Host& host, const Array& a, const Array& b, float gamma) {
  const Operands operands(host, a, "a");
  operands.check_writable(a, "a");
  const Array output = operands.contiguous(a, "a");
  add_up(host, {term(output, gamma), term(operands.with_size(b, "b", a.size()))}, {}, output);
  operands.finish_writing(a, output);
  return a;
}

Array mix_experts(Host& host, const Array& residual, const Array& coefficients,
                  const Array& output) {
  const Operands operands(host, output, "output");
  operands.check_writable(output, "output");
  const Array mixed = operands.contiguous(output, "output");
  const Array other = operands.with_shape(residual, "residual", output.shape);
  const std::int64_t width = output.columns();
  const Array halves = operands.with_size(coefficients, "coef", 2 * width).reshaped({2, width});
  add_up(host, {{mixed.data, halves.at(1).data, 1}, {other.data, halves.at(0).data, 1}}, {}, mixed);
  operands.finish_writing(output, mixed);
  return output;
}

Array add_channel_biases(Host& host, const Array& input, const Array& bias, const Array& other,
                         const Array& other_bias) {
  const Operands operands(host, input, "input");
  const bool images = input.rank() == 4;
  if (!images) require_rank(input, "input", 3, "[batch, tokens, channels], or as 4-D images");
  if (other && other.shape != input.shape) {
    fail<ValueError>("other has the shape {}; give it {}", other.shape.text(), input.shape.text());
  }
  const Array values = operands.contiguous(images ? channels_last(input) : input, "input");
  const Array more =
      other ? operands.contiguous(images ? channels_last(other) : other, "other") : Array();
  const Array first = operands.with_size(bias, "bias", values.columns());
  const Array second = operands.with_size_or_absent(other_bias, "other_bias", values.columns());

  const Array output = operands.empty(values.shape);
  add_up(host, {term(values), term(more)}, biases(first, second), output);
  return images ? output.transposed(2, 3).transposed(1, 2) : output;
}

}  // namespace ds_jit::runtime::inference
