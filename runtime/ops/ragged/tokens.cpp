#include "runtime/ops/ragged/tokens.h"

#include "runtime/op_support/geometry.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/packets.h"

namespace ds_jit::runtime::ragged {
namespace {

using namespace ds_jit::ragged;

constexpr DTypes kTokenIdTypes = {DType::kInt32, DType::kInt64};

const ShippedKernel embed_kernel({.file = "ops/ragged/tokens.cu",
                                  .function = "ragged::embed",
                                  .variants = each_of(kFloatTypes),
                                  .ops = {&device_op},
                                  .least_architecture = kLeastArchitecture});

const ShippedKernel last_tokens_kernel({.file = "ops/ragged/tokens.cu",
                                        .function = "ragged::gather_last_tokens",
                                        .ops = {&device_op},
                                        .least_architecture = kLeastArchitecture});

Array table_of_rows(const Operands& operands, const Array& table, std::string_view name,
                    std::int64_t channels) {
  const int rows = rows_of_matrix(operands, table, name, "[rows, channels]");
  return in_packets(operands, table, name, {rows, channels});
}

Table table_argument(const Array& table) { return {table.data, table ? table.rows() : 0}; }

}  // namespace

void embed(Host& host, const Array& output, const Array& token_ids, const Array& words,
           const Array& positions, int position_offset, const BatchTensors& batch) {
  const Operands operands(host, words, "embedding_weight");
  const std::int64_t channels = words.columns();
  const Array word_table = table_of_rows(operands, words, "embedding_weight", channels);
  const Array position_table =
      positions ? table_of_rows(operands, positions, "position_embedding_weight", channels)
                : Array();
  const Array ids = operands.contiguous(token_ids, "input_ids", kTokenIdTypes);
  operands.check_writable(output, "embedded_tokens");
  const Array embedded = table_of_rows(operands, output, "embedded_tokens", channels);
  const auto tokens = static_cast<int>(std::min(ids.size(), embedded.shape[0]));
  const CheckedBatch checked(operands, batch, CheckedBatch::Needs::kEverything, tokens);

  const Embedding arguments{.output = embedded.data,
                            .token_ids = ids.data,
                            .has_long_ids = ids.dtype == DType::kInt64,
                            .words = table_argument(word_table),
                            .positions = table_argument(position_table),
                            .position_offset = position_offset,
                            .batch = checked.argument(),
                            .matrix = matrix_of(tokens, channels, words.dtype, {})};
  launch(host, embed_kernel, words, by_rows(arguments.matrix, words.dtype), arguments);
  operands.finish_writing(output, embedded);
}

void gather_last_tokens(Host& host, const Array& output, const Array& tokens,
                        const BatchTensors& batch) {
  const Operands operands(host, tokens, "all_acts");
  const Array source = table_of_rows(operands, tokens, "all_acts", tokens.columns());
  operands.check_writable(output, "final_token_acts");
  const Array gathered = table_of_rows(operands, output, "final_token_acts", tokens.columns());
  const CheckedBatch checked(operands, batch, CheckedBatch::Needs::kSequences);

  const LastTokens arguments{.output = gathered.data,
                             .tokens = table_argument(source),
                             .batch = checked.argument(),
                             .matrix = as_words(gathered)};
  launch(host, last_tokens_kernel.on(tokens.device, {}), tokens.device,
         by_rows(arguments.matrix, DType::kInt32), arguments);
  operands.finish_writing(output, gathered);
}

}  // namespace ds_jit::runtime::ragged
