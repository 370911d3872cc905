#include "runtime/ops/ragged/attention.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "kernels_src/ops/ragged/tilings.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/packets.h"
#include "runtime/ops/ragged/paged_cache.h"

namespace ds_jit::runtime::ragged {
namespace {

using namespace ds_jit::ragged;

constexpr std::initializer_list<int> kPaddedHeads = {64, 96, 128, kMaxHeadSize};
constexpr int kUsualAtom = 128;  // The most tokens that DeepSpeed asks for in one atom.

// Several waves of them, so that short and long sequences even out.
constexpr int kDecodingBlocksPerMultiprocessor = 28;

constexpr int kNoWindow = std::numeric_limits<int>::max();

// The last argument is 1 if there is a sliding window.
std::vector<TemplateArguments> prompt_variants() {
  std::vector<TemplateArguments> variants;
  for (const TemplateArguments& each : each_of(kHalfTypes, kPaddedHeads)) {
    for (const int slides : {0, 1}) variants.push_back({each[0], each[1], slides});
  }
  return variants;
}

const ShippedKernel prompt_kernel({.file = "ops/ragged/attention.cu",
                                   .function = "ragged::attend_to_prompts",
                                   .variants = prompt_variants(),
                                   .ops = {&device_op},
                                   .least_architecture = kLeastArchitecture});

const ShippedKernel token_kernel({.file = "ops/ragged/attention.cu",
                                  .function = "ragged::attend_to_tokens",
                                  .variants = each_of(kHalfTypes, kPaddedHeads),
                                  .ops = {&device_op},
                                  .least_architecture = kLeastArchitecture});

const ShippedKernel merge_kernel({.file = "ops/ragged/attention.cu",
                                  .function = "ragged::merge_splits",
                                  .variants = each_of(kHalfTypes),
                                  .ops = {&device_op},
                                  .least_architecture = kLeastArchitecture});

int padded_head_of(const PagedCache& cache) {
  return *std::ranges::lower_bound(kPaddedHeads, cache.head_size);
}

std::int64_t count_tiles(const PagedAttention& attention) {
  return std::int64_t{attention.atom_count} * attention.cache.heads * attention.row_tiles;
}

void launch_tiles(Host& host, const Kernel& kernel, const Array& queries,
                  const AttentionTiling& tiling, const PagedAttention& attention) {
  const int head = padded_head_of(attention.cache);
  cuda::Geometry geometry = in_blocks(count_tiles(attention) * attention.splits, tiling.threads());
  geometry.shared_bytes = tiling.shared_bytes(head);
  launch(host, kernel, queries.device, geometry, attention);
}

void attend_to_prompts(Host& host, const Array& queries, PagedAttention attention) {
  const AttentionTiling tiling = attention_tiling(padded_head_of(attention.cache), false);
  const std::int64_t longest = std::min(kUsualAtom, attention.tokens - attention.atom_count + 1);
  attention.row_tiles = static_cast<int>(ceil_divide(longest * attention.group, tiling.rows()));
  const int slides = attention.window == kNoWindow ? 0 : 1;
  const int head = padded_head_of(attention.cache);
  launch_tiles(host, prompt_kernel.on(queries.device, {queries.dtype, head, slides}), queries,
               tiling, attention);
}

void attend_to_tokens(Host& host, const Array& queries, PagedAttention attention) {
  const PagedCache& cache = attention.cache;
  const AttentionTiling tiling = attention_tiling(padded_head_of(cache), true);
  attention.row_tiles = static_cast<int>(ceil_divide(attention.group, tiling.rows()));
  const int wanted =
      kDecodingBlocksPerMultiprocessor * cuda::multiprocessors_of(queries.device.index);
  attention.splits =
      std::min(static_cast<int>(ceil_divide(wanted, count_tiles(attention))), kMaxSplits);
  const Kernel& kernel = token_kernel.on(queries.device, {queries.dtype, padded_head_of(cache)});
  if (attention.splits == 1) {
    launch_tiles(host, kernel, queries, tiling, attention);
    return;
  }

  const std::int64_t heads = std::int64_t{attention.atom_count} * cache.heads * attention.group;
  const Array partials = host.empty({heads, attention.splits, cache.head_size + kPartialTail},
                                    DType::kFloat32, queries.device);
  attention.partials = elements_of<float>(partials);
  launch_tiles(host, kernel, queries, tiling, attention);
  const gpu::Matrix packets{.rows = heads * cache.head_size / lanes_of(queries.dtype)};
  launch(host, merge_kernel, queries,
         by_rows(packets, ceil_divide(attention.splits, gpu::kPacketsInFlight)), attention);
}

}  // namespace

void attend(Host& host, const Array& output, const Array& given_queries, const Array& keys,
            const Array& values, const Array& given_atoms, float scale, bool is_causal,
            int window) {
  const Operands operands(host, given_queries, "q", kHalfTypes);
  const PagedCache cache = paged_cache_of(operands, keys, values, "k or v");
  if (const int step = attention_tiling(padded_head_of(cache), false).keys;
      cache.page_size < step) {
    fail<ValueError>("k has blocks of {} tokens; with heads of {} they need at least {}",
                     cache.page_size, cache.head_size, step);
  }
  if (!std::isnormal(scale) || scale < 0) {
    fail<ValueError>("softmax_scale is {}; pass a positive number", scale);
  }
  if (window < 0 || (window > 0 && !is_causal)) {
    fail<ValueError>("window is {}; pass 0, or a positive number together with is_causal", window);
  }
  const int group = group_of(operands, given_queries, cache);
  const Array queries = rows_in_packets(operands, given_queries, "q", given_queries.shape);
  operands.check_writable(output, "out");
  const Array results = rows_in_packets(operands, output, "out", queries.shape);
  const int tokens = require_between(queries.rows(), "the height of q", 0, kMaxExtent / group);
  const int count = require_between(
      rows_of_matrix(operands, given_atoms, "attention_atoms", "[atoms, 8]", kInt32Only),
      "the number of attention_atoms", 0, tokens);
  const Array atoms = in_packets(operands, given_atoms, "attention_atoms",
                                 {count, sizeof(Atom) / sizeof(int)}, kInt32Only);
  if (count == 0) return;

  // Where nearly all atoms are full, the few single tokens are not worth launches of their own.
  const bool decodes_apart = tokens / count < kUsualAtom * 3 / 4;
  const PagedAttention attention{.output = rows_argument(results),
                                 .queries = rows_argument(queries),
                                 .tokens = tokens,
                                 .group = group,
                                 .cache = cache,
                                 .atoms = elements_of<Atom>(atoms),
                                 .atom_count = count,
                                 .scale = scale * std::numbers::log2e_v<float>,
                                 .window = window > 0 ? window : kNoWindow,
                                 .is_causal = is_causal,
                                 .decodes_apart = decodes_apart,
                                 .splits = 1};
  if (decodes_apart) attend_to_tokens(host, queries, attention);
  if (tokens > count) attend_to_prompts(host, queries, attention);
  operands.finish_writing(output, results);
}

}  // namespace ds_jit::runtime::ragged
