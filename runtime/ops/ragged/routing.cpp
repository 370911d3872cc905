#include "runtime/ops/ragged/routing.h"

#include "runtime/op_support/geometry.h"
#include "runtime/ops/ragged/batch.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/packets.h"

namespace ds_jit::runtime::ragged {
namespace {

using namespace ds_jit::ragged;

const ShippedKernel choose_kernel({.file = "ops/ragged/routing.cu",
                                   .function = "ragged::choose_experts",
                                   .variants = each_of(kFloatTypes),
                                   .ops = {&device_op},
                                   .least_architecture = kLeastArchitecture});

const ShippedKernel scatter_kernel({.file = "ops/ragged/routing.cu",
                                    .function = "ragged::scatter_to_experts",
                                    .ops = {&device_op},
                                    .least_architecture = kLeastArchitecture});

const ShippedKernel gather_kernel({.file = "ops/ragged/routing.cu",
                                   .function = "ragged::gather_from_experts",
                                   .variants = each_of(kHalfTypes),
                                   .ops = {&device_op},
                                   .least_architecture = kLeastArchitecture});

// [tokens, top_k], where `table` has an entry for each choice.
Extents shape_of_choices(const Operands& operands, const Array& table, std::string_view name,
                         int tokens) {
  rows_of_matrix(operands, table, name, "[tokens, top_k]", kInt32Only);
  const int top_k = require_between(table.columns(), "top_k", 1, gpu::kWarp);
  return {require_between(tokens, "the number of tokens", 0, kMaxExtent / top_k), top_k};
}

Array counts_of(const Operands& operands, const Array& expert_counts) {
  Array counts = operands.contiguous(expert_counts, "expert_counts", kInt32Only);
  require_rank(counts, "expert_counts", 1, "[experts]");
  require_between(counts.size(), "the number of experts", 1);
  return counts;
}

struct CheckedChoices {
  CheckedChoices(const Operands& operands, const Array& given_counts, const Array& given_experts,
                 const Array& given_offsets, int tokens)
      : shape(shape_of_choices(operands, given_experts, "assignments", tokens)),
        counts(counts_of(operands, given_counts)),
        experts(operands.with_shape(given_experts, "assignments", shape, kInt32Only)),
        offsets(operands.with_shape(given_offsets, "offsets", shape, kInt32Only)) {}

  [[nodiscard]] Choices argument() const {
    return {.experts = elements_of<int>(experts),
            .offsets = elements_of<int>(offsets),
            .expert_counts = elements_of<int>(counts),
            .expert_count = static_cast<int>(counts.size()),
            .top_k = static_cast<int>(shape[1])};
  }

  Extents shape;
  Array counts, experts, offsets;
};

// The first token's threads also write what there is for each expert, even in an empty batch.
cuda::Geometry by_tokens(std::int64_t tokens, std::int64_t threads_in_row) {
  return by_rows({.rows = std::max<std::int64_t>(tokens, 1)},
                 std::max<std::int64_t>(threads_in_row, gpu::kWarp));
}

}  // namespace

void choose_experts(Host& host, const Array& expert_counts, const Array& given_scores,
                    const Array& experts, const Array& offsets, const Array& given_logits,
                    const Array& batch_metadata) {
  const Operands operands(host, given_logits, "logits");
  const int tokens = rows_of_matrix(operands, given_logits, "logits", "[tokens, experts]");
  const CheckedChoices choices(operands, expert_counts, experts, offsets, tokens);
  require_between(choices.shape[1], "top_k", 1, choices.counts.size());
  const Array logits = operands.with_shape(given_logits, "logits", {tokens, choices.counts.size()});
  operands.check_writable(given_scores, "scores");
  const Array scores = operands.with_shape(given_scores, "scores", choices.shape, kFloat32Only);
  const CheckedBatch batch(operands, {batch_metadata}, CheckedBatch::Needs::kSize);

  const Gating arguments{.logits = logits.data,
                         .scores = elements_of<float>(scores),
                         .choices = choices.argument(),
                         .size = batch.argument().size,
                         .tokens = tokens};
  launch(host, choose_kernel, logits, by_rows({.rows = tokens}, gpu::kWarp), arguments);
  operands.finish_writing(expert_counts, choices.counts);
  operands.finish_writing(given_scores, scores);
  operands.finish_writing(experts, choices.experts);
  operands.finish_writing(offsets, choices.offsets);
}

void scatter_to_experts(Host& host, const Array& by_expert, const Array& expert_ends,
                        const Array& given_slots, const Array& tokens, const Array& expert_counts,
                        const Array& experts, const Array& offsets) {
  const Operands operands(host, tokens, "activations", kHalfTypes);
  const int count = rows_of_matrix(operands, tokens, "activations", "[tokens, channels]");
  const CheckedChoices choices(operands, expert_counts, experts, offsets, count);
  const Array source = in_packets(operands, tokens, "activations", tokens.shape);
  operands.check_writable(by_expert, "moe_input");
  const Array sorted =
      in_packets(operands, by_expert, "moe_input", {choices.shape.product(), tokens.columns()});
  const Array ends =
      operands.with_shape(expert_ends, "expert_count_cumsums", choices.counts.shape, kInt64Only);
  const Array slots = operands.with_shape(given_slots, "mapped_slots", choices.shape, kInt32Only);

  const ExpertScatter arguments{.by_expert = sorted.data,
                                .tokens = source.data,
                                .slots = elements_of<int>(slots),
                                .expert_ends = elements_of<long long>(ends),
                                .choices = choices.argument(),
                                .matrix = as_words(source)};
  const std::int64_t packets = tokens.columns() / lanes_of(tokens.dtype);
  launch(host, scatter_kernel.on(tokens.device, {}), tokens.device,
         by_tokens(count, ceil_divide(packets, gpu::kPacketsInFlight)), arguments);
  operands.finish_writing(by_expert, sorted);
  operands.finish_writing(expert_ends, ends);
  operands.finish_writing(given_slots, slots);
}

void gather_from_experts(Host& host, const Array& tokens, const Array& by_expert,
                         const Array& given_scores, const Array& given_slots,
                         const Array& expert_counts, bool normalizes) {
  const Operands operands(host, tokens, "layer_output", kHalfTypes);
  const int count = rows_of_matrix(operands, tokens, "layer_output", "[tokens, channels]");
  const Extents shape = shape_of_choices(operands, given_slots, "mapped_slots", count);
  operands.check_writable(tokens, "layer_output");
  const Array combined = in_packets(operands, tokens, "layer_output", tokens.shape);
  const Array source =
      in_packets(operands, by_expert, "moe_output", {shape.product(), tokens.columns()});
  const Array slots = operands.with_shape(given_slots, "mapped_slots", shape, kInt32Only);
  const Array scores = operands.with_shape(given_scores, "scores", shape, kFloat32Only);
  const Array counts = counts_of(operands, expert_counts);

  const ExpertGather arguments{.tokens = combined.data,
                               .by_expert = source.data,
                               .slots = elements_of<int>(slots),
                               .scores = elements_of<float>(scores),
                               .expert_counts = elements_of<int>(counts),
                               .expert_count = static_cast<int>(counts.size()),
                               .top_k = static_cast<int>(shape[1]),
                               .normalizes = normalizes,
                               .matrix = {count, static_cast<int>(tokens.columns())}};
  const std::int64_t packets = tokens.columns() / lanes_of(tokens.dtype);
  launch(host, gather_kernel, tokens, by_tokens(count, ceil_divide(packets, gpu::kPacketsInFlight)),
         arguments);
  operands.finish_writing(tokens, combined);
  operands.finish_writing(expert_counts, counts);
}

}  // namespace ds_jit::runtime::ragged
