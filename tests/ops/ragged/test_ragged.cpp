// The host side of ragged_device_ops.

#include "kernels_src/ops/ragged/tilings.h"
#include "runtime/ops/ragged/attention.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/paged_cache.h"
#include "runtime/ops/ragged/routing.h"
#include "runtime/ops/ragged/tokens.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime::ragged {
namespace {

using namespace ds_jit::ragged;
using namespace testing;
using enum DType;

constexpr int kTokens = 5;

struct Ragged : OpTest {
  Ragged() : OpTest(device_op) {}

  Array halves(const Extents& shape) { return array(shape, kFloat16); }

  // Six query heads and two of the cache, as slices of one matrix.
  Projections projections(int head_size, DType dtype = kFloat16) {
    const std::int64_t size = head_size;
    const Array all = array({kTokens, 10 * size}, dtype);
    return {all.narrowed(1, 0, 6 * size), all.narrowed(1, 6 * size, 2 * size),
            all.narrowed(1, 8 * size, 2 * size)};
  }

  void attend_with(int tokens, int atoms, int head_size = 64, DType dtype = kFloat16,
                   int window = 0) {
    const Array queries = array({tokens, 6L * head_size}, dtype);
    const Array pages = array({1, 64, 2, head_size}, dtype);
    attend(host, array(queries.shape, dtype), queries, pages, pages, array({atoms, 8}, kInt32), 1,
           true, window);
  }

  BatchTensors batch{array({2}, kInt32), array({3, 4}, kInt32), array({kTokens}, kInt32),
                     array({3}, kInt64)};
  Array counts = array({8}, kInt32);
  Array choices = array({kTokens, 2}, kInt32);
  Array scores = array({kTokens, 2});
};

TEST_CASE_FIXTURE(Ragged, "each token is embedded by a row of threads") {
  for (const DType dtype : kFloatTypes) {
    const Array output = array({kTokens, 24}, dtype);
    embed(host, output, array({kTokens}, kInt64), array({9, 24}, dtype), array({7, 24}, dtype), 2,
          batch);
    const Call call = take_one("embed");
    const auto embedding = call.argument<Embedding>();
    check_covers_rows(call.geometry, kTokens);
    CHECK(embedding.has_long_ids);
    CHECK(Extents{embedding.words.rows, embedding.positions.rows} == Extents{9, 7});
    CHECK(embedding.batch.most_sequences == 3);
    check_marked({output});
  }
  gather_last_tokens(host, unaligned({3, 24}), array({kTokens, 24}), batch);
  check_covers_rows(take("gather_last_tokens copy")[0].geometry, 3);
}

TEST_CASE_FIXTURE(Ragged, "a batch may have as many tokens as the least padded tensor has rows") {
  for (const auto& [rows, ids, most] : {std::tuple{64, 64, kTokens}, {64, 4, 4}, {3, 64, 3}}) {
    embed(host, array({rows, 8}), array({ids}, kInt32), array({9, 8}), {}, 0, batch);
    CHECK(take_one("embed").argument<Embedding>().batch.most_tokens == most);
  }
  const Array padded = halves({64, 64});
  append(host, halves({3, 4, 2, 1, 64}), {padded, padded, padded}, batch);
  CHECK(take_one("append_to_cache").argument<CacheAppend>().batch.most_tokens == kTokens);
}

TEST_CASE_FIXTURE(Ragged, "no result may require grad") {
  const Array x = halves({kTokens, 64});
  const Array pages = halves({1, 64, 1, 64});
  host.records_gradients = true;
  CHECK_REFUSED(ValueError, "embedded_tokens requires grad",
                embed(host, x, array({kTokens}, kInt32), x, {}, 0, batch));
  CHECK_REFUSED(ValueError, "final_token_acts requires grad",
                gather_last_tokens(host, x, x, batch));
  CHECK_REFUSED(ValueError, "kv_cache requires grad",
                append(host, halves({3, 4, 2, 1, 64}), {x, x, x}, batch));
  CHECK_REFUSED(ValueError, "out requires grad",
                attend(host, x, x, pages, pages, array({2, 8}, kInt32), 1, true));
  CHECK_REFUSED(ValueError, "layer_output requires grad",
                gather_from_experts(host, x, x, scores, choices, counts, true));
}

TEST_CASE_FIXTURE(Ragged, "tables that are too short for a batch are refused") {
  const Array words = array({9, 8});
  CHECK_REFUSED(ValueError, "pad it to a multiple of 4",
                gather_last_tokens(host, array({3, 6}), array({kTokens, 6}), batch));
  batch.kv_ptrs = array({2}, kInt64);
  CHECK_REFUSED(ValueError, "kv_ptrs has 2 elements; this batch needs 3",
                embed(host, array({1, 8}), array({1}, kInt32), words, {}, 0, batch));
}

TEST_CASE_FIXTURE(Ragged, "slices of the projections are read where they lie") {
  for (const DType dtype : kHalfTypes) {
    const Array cache = array({3, 4, 2, 2, 256}, dtype);
    const Projections given = projections(256, dtype);
    append_rotated(host, cache, given, batch, 32, 1e4F);
    const Call call = take_one("append_to_cache");
    const auto appended = call.argument<CacheAppend>();
    CHECK(call.blocks() == kTokens * appended.blocks_per_token);
    check_covers(appended.blocks_per_token, call.threads(), 10L * 16);
    CHECK(appended.values.data == address(given.values));
    CHECK(appended.values.stride == 2560);
    CHECK(appended.cache.values.data == address(cache.at(0).at(0).at(1)));
    CHECK(Extents{appended.cache.keys.page_stride, appended.cache.keys.token_stride} ==
          Extents{4096, 1024});
    CHECK(appended.cache.log2_page_size == 2);
    check_marked({cache, given.queries});

    append(host, cache, given, batch);
    CHECK(take_one("append_to_cache").argument<CacheAppend>().query_heads == 0);
    check_marked({cache});
  }
}

TEST_CASE_FIXTURE(Ragged, "a cache or a rotation that the kernels cannot take is refused") {
  const Array cache = halves({3, 4, 2, 2, 64});
  const Projections given = projections(64);
  CHECK_REFUSED(ValueError, "must be a power of two",
                append(host, halves({3, 6, 2, 2, 64}), given, batch));
  CHECK_REFUSED(ValueError, "a multiple of 16, up to 256",
                append(host, halves({3, 4, 2, 2, 72}), projections(72), batch));
  CHECK_REFUSED(ValueError, "allocate the cache with torch.empty",
                append(host, unaligned(cache.shape, kFloat16), given, batch));
  CHECK_REFUSED(ValueError, "the cache's 4 heads of 64",
                append(host, halves({3, 4, 2, 4, 64}), given, batch));
  CHECK_REFUSED(TypeError, "convert it to float16 or bfloat16",
                append(host, array(cache.shape), given, batch));
  CHECK_REFUSED(ValueError, "24 elements of each head",
                append_rotated(host, cache, given, batch, 24, 1e4F));
  CHECK_REFUSED(ValueError, "80 elements of each head",
                append_rotated(host, cache, given, batch, array({40})));
  CHECK_REFUSED(ValueError, "theta_base is 0", append_rotated(host, cache, given, batch, 32, 0));
}

TEST_CASE_FIXTURE(Ragged, "a head takes the smallest variant that holds it") {
  for (const DType dtype : kHalfTypes) {
    for (const auto& [size, padded] : {std::pair{16, 64}, {80, 96}, {128, 128}, {144, 256}}) {
      attend_with(9, 2, size, dtype);
      const auto launches = take("attend_to_tokens merge_splits attend_to_prompts");
      CHECK(launches[0].variant == format_text("{}/{}", name_of(dtype), padded));
      CHECK(launches[2].variant == launches[0].variant + "/0");
      CHECK(launches[1].geometry.block[0] * gpu::kPacketsInFlight >=
            launches[1].argument<PagedAttention>().splits);
      CHECK(launches[0].geometry.shared_bytes <= 99 * 1024);
      CHECK(launches[2].geometry.shared_bytes <= 99 * 1024);

      attend_with(500, 4, size, dtype, 40);
      CHECK(take_one("attend_to_prompts").variant == launches[0].variant + "/1");
    }
  }
}

TEST_CASE_FIXTURE(Ragged, "only the attention kernels that a batch can need are launched") {
  attend_with(3, 3);
  const Call decoding = take("attend_to_tokens merge_splits")[0];
  CHECK(decoding.blocks() == 3 * 2 * decoding.argument<PagedAttention>().splits);

  attend_with(2048, 2048, 16);
  CHECK(take_one("attend_to_tokens").argument<PagedAttention>().splits == 1);

  attend_with(500, 4);
  const Call prompts = take_one("attend_to_prompts");
  CHECK_FALSE(prompts.argument<PagedAttention>().decodes_apart);
  CHECK(prompts.blocks() == 4 * 2 * 3);

  attend_with(4, 0);
  check_no_calls();
}

TEST_CASE_FIXTURE(Ragged, "attention that the kernels cannot compute is refused") {
  const Array queries = halves({2, 64});
  const Array pages = halves({1, 64, 1, 64});
  const Array small_pages = halves({1, 32, 1, 64});
  const Array atoms = array({2, 8}, kInt32);
  CHECK_REFUSED(ValueError, "they need at least 64",
                attend(host, queries, queries, small_pages, small_pages, atoms, 1, true));
  CHECK_REFUSED(ValueError, "give them one shape",
                attend(host, queries, queries, pages, small_pages, atoms, 1, true));
  CHECK_REFUSED(ValueError, "softmax_scale is -1",
                attend(host, queries, queries, pages, pages, atoms, -1, true));
  CHECK_REFUSED(ValueError, "window is -1",
                attend(host, queries, queries, pages, pages, atoms, 1, true, -1));
  CHECK_REFUSED(ValueError, "together with is_causal",
                attend(host, queries, queries, pages, pages, atoms, 1, false, 8));
  CHECK_REFUSED(ValueError, "the number of attention_atoms is 3", attend_with(2, 3));
}

TEST_CASE_FIXTURE(Ragged, "a warp chooses each token's experts") {
  for (const DType dtype : kFloatTypes) {
    const Array offsets = array(choices.shape, kInt32);
    choose_experts(host, counts, scores, choices, offsets, array({kTokens, 8}, dtype),
                   batch.batch_metadata);
    const Call call = take_one("choose_experts");
    check_covers_rows(call.geometry, kTokens);
    CHECK(call.geometry.block[0] == gpu::kWarp);
    check_marked({counts, scores, choices, offsets});
  }
  CHECK_REFUSED(ValueError, "top_k is 2; it must be from 1 to 1",
                choose_experts(host, array({1}, kInt32), scores, choices, choices,
                               array({kTokens, 1}), batch.batch_metadata));
}

TEST_CASE_FIXTURE(Ragged, "an empty batch still updates the experts' tables") {
  const Array none = array({0, 2}, kInt32);
  for (const DType dtype : kHalfTypes) {
    const Array tokens = array({0, 8}, dtype);
    scatter_to_experts(host, tokens, array({8}, kInt64), none, tokens, counts, none, none);
    gather_from_experts(host, tokens, tokens, array({0, 2}), none, counts, true);
    for (const Call& call : take("scatter_to_experts gather_from_experts")) {
      CHECK(call.blocks() == 1);
      CHECK(call.geometry.block[0] == gpu::kWarp);
    }
  }
  const Array tokens = halves({kTokens, 8});
  CHECK_REFUSED(ValueError, "moe_output has the shape [5, 8]; give it [10, 8]",
                gather_from_experts(host, tokens, tokens, scores, choices, counts, true));
}

}  // namespace
}  // namespace ds_jit::runtime::ragged
