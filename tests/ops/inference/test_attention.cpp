// The host side of attention and its KV cache. No softmax runs here, so a context is the plain
// product of queries, keys and values.

#include "runtime/ops/inference/attention.h"
#include "tests/ops/inference/inference_test.h"

namespace ds_jit::runtime::inference {
namespace {

struct Attending : Transformer {
  static constexpr std::int64_t kSize = 6;  // The cache pads it to 8.

  Array qkv(std::int64_t batch, std::int64_t tokens) {
    return numbered({batch, tokens, (attention.heads + (2 * attention.kv_heads)) * kSize});
  }
  Qkv run(const Array& given) { return attend(host, cache, given, attention); }
  Qkv prompt(std::int64_t batch, std::int64_t tokens) {
    Qkv results = run(qkv(batch, tokens));
    calls.clear();
    return results;
  }

  // For one head: [tokens, size] each.
  Values context_of(const Array& queries, const Array& keys, const Array& values) {
    const Array scores = array({queries.shape[0], keys.shape[0]});
    std::ranges::copy(product_of(queries, keys.transposed(0, 1), attention.scale),
                      reinterpret_cast<float*>(scores.data));
    return product_of(scores, values);
  }

  KvCache cache;
  Attention attention{
      .layer = 0, .heads = 4, .kv_heads = 2, .scale = 0.5, .rules = {.causal = true}};
};

Extents strides_of(const ScoreBias& bias) {
  return {bias.batch_stride, bias.head_stride, bias.query_stride};
}

TEST_CASE_FIXTURE(Attending, "a prompt pairs each head with its own keys and values") {
  for (const int batch : {1, 2}) {
    for (const int kv_heads : {4, 2, 1}) {
      attention.kv_heads = kv_heads;
      const Array given = qkv(batch, 5);
      const Array parts = as_heads(given, "given", 4 + (2 * kv_heads));
      const auto [context, keys, values] = run(given);
      take(batch == 1 && kv_heads == 4 ? "copy gemm softmax gemm"
                                       : "copy copy gemm softmax gemm copy");
      REQUIRE(context.shape == Extents{batch, 5, 4 * kSize});
      REQUIRE(keys.shape == Extents{batch, kv_heads, 5, kSize});
      CHECK(values_of(keys) == values_of(parts.narrowed(1, 4, kv_heads)));
      CHECK(values_of(values) == values_of(parts.narrowed(1, 4 + kv_heads, kv_heads)));
      for (int entry = 0; entry < batch; ++entry) {
        for (int head = 0; head < 4; ++head) {
          const int shared = head * kv_heads / 4;
          CHECK(values_of(as_heads(context, "context", 4).at(entry).at(head)) ==
                context_of(parts.at(entry).at(head), keys.at(entry).at(shared),
                           values.at(entry).at(shared)));
        }
      }
    }
  }
}

TEST_CASE_FIXTURE(Attending, "a prompt's rotation touches the cache and a copy, never the input") {
  attention.kv_heads = 4;
  attention.rotary = {.size = 4};
  const Array given = qkv(1, 5);
  const Qkv results = run(given);
  const auto steps = take("copy rotate copy rotate gemm softmax gemm");
  CHECK(steps[1].argument<Rotation>().data == address(results[1]));
  CHECK(steps[1].argument<Rotation>().token_stride == 8);
  CHECK(steps[3].argument<Rotation>().data != address(given));
  CHECK(steps[5].argument<Softmax>().keys == 5);
  CHECK(steps[5].argument<Softmax>().matrix.columns == 8);
  check_marked({});
}

TEST_CASE_FIXTURE(Attending, "a new token is one launch, with a block for each head") {
  for (const DType dtype : kFloatTypes) {
    for (const auto& [size, threads_per_key] :
         {std::pair{1, 1}, {8, 1}, {9, 2}, {80, 16}, {256, 32}}) {
      run(array({3, 5, 8LL * size}, dtype));
      calls.clear();
      const Array token = array({3, 1, 8LL * size}, dtype);
      const auto [context, keys, values] = run(token);
      const Call call = take_one("decode");
      const auto decoding = call.argument<Decoding>();
      CHECK(context.shape == Extents{3, 1, 4LL * size});
      CHECK(keys.shape == Extents{3, 2, 6, size});
      CHECK(call.variant == name_of(dtype));
      CHECK(call.blocks() == 12);
      CHECK(call.threads() == kDecodeThreads);
      CHECK(decoding.qkv == address(token));
      CHECK(decoding.keys == address(keys));
      CHECK(decoding.values == address(values));
      CHECK(decoding.output == address(context));
      CHECK(decoding.position == 5);
      CHECK(decoding.padded_size == round_up(size, 8));
      CHECK(keys.strides[1] == decoding.capacity * decoding.padded_size);
      CHECK(decoding.threads_per_key == threads_per_key);
      CHECK(decoding.scoring.scale == 0.5);
    }
  }
}

TEST_CASE_FIXTURE(Attending, "the cache grows by a quarter when it is full, and keeps its keys") {
  const Qkv first = prompt(2, 63);
  std::vector<int> capacities;
  Qkv last;
  for (int tokens = 63; tokens < 400; ++tokens) {
    last = run(qkv(2, 1));
    const auto decoding = calls.back().argument<Decoding>();
    REQUIRE(decoding.position == tokens);
    REQUIRE(decoding.capacity > tokens);
    if (calls.size() > 1)
      capacities.push_back(take("copy decode")[1].argument<Decoding>().capacity);
    calls.clear();
  }
  CHECK(capacities == std::vector{128, 192, 256, 320, 448});
  for (const int part : {1, 2})
    CHECK(values_of(last[part].narrowed(2, 0, 63)) == values_of(first[part]));
  CHECK(values_of(last[1].narrowed(2, 0, 63).narrowed(3, kSize, 2)) == Values(504));
}

TEST_CASE_FIXTURE(Attending, "layers are apart, and a prompt or a reset starts one afresh") {
  const auto tokens_after = [&](int layer, int tokens) {
    attention.layer = layer;
    return prompt(1, tokens)[1].shape[2];
  };
  CHECK(tokens_after(0, 5) == 5);
  CHECK(tokens_after(1, 3) == 3);
  CHECK(tokens_after(0, 1) == 6);
  CHECK(tokens_after(0, 2) == 2);
  CHECK(tokens_after(1, 1) == 4);
  cache.reset();
  CHECK(tokens_after(1, 1) == 1);
}

TEST_CASE_FIXTURE(Attending,
                  "memory that a graph captured outlives a reset, until the graph is destroyed") {
  for (const bool captured : {false, true}) {
    const std::weak_ptr memory = prompt(1, 2)[1].owner;
    driver.capturing = captured;
    run(qkv(1, 1));
    cache.reset();
    CHECK(memory.expired() == !captured);
    stand_in::destroy_captured_graph();
    cache.reset();
    CHECK(memory.expired());
  }
}

TEST_CASE_FIXTURE(Attending, "capturing again for longer prompts frees what the last graphs held") {
  std::weak_ptr<void> earlier;
  for (const int tokens : {63, 127, 191}) {
    const std::weak_ptr first = prompt(1, tokens)[1].owner;
    CHECK(earlier.expired());
    driver.capturing = true;
    run(qkv(1, 1));
    run(qkv(1, 1));  // This one grows the cache.
    driver.capturing = false;
    CHECK_FALSE(first.expired());
    stand_in::destroy_captured_graph();
    earlier = first;
  }
}

TEST_CASE_FIXTURE(Attending, "an encoder's single token never attends to the input before it") {
  attention.rules.causal = false;
  prompt(1, 5);
  CHECK_REFUSED(ValueError, "call reset_cache() first", run(qkv(1, 1)));
  attention.rules.mask = array({1, 6});
  CHECK(prompt(1, 1)[1].shape[2] == 6);

  attention.rules = {.causal = true};
  prompt(1, 5);
  attention.rules.causal = false;  // A decoder's token needs no mask.
  CHECK(prompt(1, 1)[1].shape[2] == 6);
  CHECK(prompt(1, 1)[1].shape[2] == 7);
}

TEST_CASE_FIXTURE(Attending, "a prompt goes where the graphs of its first tokens will read it") {
  const Array first = prompt(1, 2)[1];
  CHECK(address(prompt(1, 2)[1]) != address(first));
  const Array captured = prompt(1, 2)[1];
  driver.capturing = true;
  run(qkv(1, 1));
  driver.capturing = false;
  calls.clear();
  CHECK(address(prompt(2, 2)[1]) != address(captured));
  CHECK(address(prompt(1, 2)[1]) == address(captured));
  stand_in::destroy_captured_graph();
  CHECK(address(prompt(1, 2)[1]) != address(captured));
}

TEST_CASE_FIXTURE(Attending, "repeating the cache copies each entry, and a batch may then shrink") {
  CHECK_REFUSED(ValueError, "the KV cache is empty", cache.repeat(host, 1, 2));
  const Qkv first = prompt(3, 5);
  CHECK_REFUSED(ValueError, "source_batch_size is 4", cache.repeat(host, 4, 2));
  CHECK_REFUSED(ValueError, "repeats is 0", cache.repeat(host, 2, 0));
  const std::vector<Array> repeated = cache.repeat(host, 2, 3);
  REQUIRE(repeated.size() == 2);
  for (const int part : {0, 1}) {
    REQUIRE(repeated[part].shape == Extents{6, 2, 5, kSize});
    for (int entry = 0; entry < 6; ++entry) {
      CHECK(values_of(repeated[part].at(entry)) == values_of(first[1 + part].at(entry / 3)));
    }
  }
  const Qkv fewer = run(qkv(4, 1));
  CHECK(fewer[2].shape == Extents{4, 2, 6, kSize});
  CHECK(take("copy copy decode")[2].argument<Decoding>().values == address(repeated[1]));
}

TEST_CASE_FIXTURE(Attending, "a refused token leaves the cache as it was") {
  prompt(2, 5);
  CHECK_REFUSED(ValueError, "does not continue the cached keys of float32 [2, 2, 5, 6]",
                run(qkv(3, 1)));
  CHECK_REFUSED(ValueError, "call reset_cache()", run(array({2, 1, 8 * kSize}, kFloat16)));
  CHECK_REFUSED(ValueError, "the head size is 257", run(array({1, 2, 8LL * 257})));
  CHECK_REFUSED(ValueError, "do not divide into 8 heads", run(array({1, 2, 12})));
  CHECK_REFUSED(ValueError, "num_kv is 3",
                attend(host, cache, qkv(2, 1), {.heads = 4, .kv_heads = 3}));
  attention.rules.mask = array({2, 5});
  CHECK_REFUSED(ValueError, "[batch, heads, queries, keys] = [2, 4, 1, 6]", run(qkv(2, 1)));
  attention.rules.mask = array({2, 6});
  CHECK(run(qkv(2, 1))[1].shape[2] == 6);
}

TEST_CASE_FIXTURE(Attending, "an empty prompt launches nothing") {
  CHECK(run(qkv(0, 5))[0].shape == Extents{0, 5, 4 * kSize});
  CHECK(run(qkv(2, 0))[0].shape == Extents{2, 0, 4 * kSize});
  check_no_calls();
}

TEST_CASE_FIXTURE(Attending, "a softmax runs in place, with its rules") {
  for (const DType dtype : kFloatTypes) {
    for (const int keys : {1, 8, 9, 4096}) {
      const Array scores = array({2, 3, 5, keys}, dtype);
      CHECK(address(softmax(host, scores, {.causal = true, .local = keys > 8, .window = 4}, 2)) ==
            address(scores));
      const Call call = take_one("softmax");
      const auto given = call.argument<Softmax>();
      CHECK(call.variant == name_of(dtype));
      check_covers_rows(call.geometry, 30);
      CHECK(given.scores == address(scores));
      CHECK(given.matrix.packed == (keys % 8 == 0));
      CHECK(Extents{given.heads, given.queries, given.keys} == Extents{3, 5, keys});
      CHECK(given.scoring.scale == 2);
      CHECK(given.scoring.causal);
      CHECK(given.scoring.window == (keys > 8 ? 4 : 0));
      check_marked({scores});
    }
  }
}

TEST_CASE_FIXTURE(Attending,
                  "masks repeat along their missing axes, and ALiBi starts at this rank") {
  const Array scores = array({2, 3, 5, 7});
  const auto scoring_with = [&](const ScoreRules& rules) {
    softmax(host, scores, rules, 1);
    return take_one("softmax").argument<Softmax>().scoring;
  };
  CHECK(scoring_with({array({1})}).mask.data == nullptr);
  CHECK(strides_of(scoring_with({array({2, 9})}).mask) == Extents{9, 0, 0});
  CHECK(strides_of(scoring_with({array({2, 5, 7})}).mask) == Extents{35, 0, 7});
  CHECK(strides_of(scoring_with({array({1, 3, 1, 7})}).mask) == Extents{0, 7, 0});
  CHECK(strides_of(scoring_with({with_gaps({2, 7})}).mask) == Extents{7, 0, 0});

  const Array alibi = array({12, 1, 7});
  const ScoreBias bias = scoring_with({.alibi = alibi, .first_head = 3, .ranks = 2}).alibi;
  CHECK(bias.data == address(alibi.at(3)));
  CHECK(strides_of(bias) == Extents{42, 7, 0});

  CHECK_REFUSED(ValueError, "attn_mask has the shape [2, 6]", scoring_with({array({2, 6})}));
  CHECK_REFUSED(ValueError, "attn_mask has the shape [3, 7]", scoring_with({array({3, 7})}));
  CHECK_REFUSED(ValueError, "give it [6, 1, 7]", scoring_with({.alibi = alibi}));
  CHECK_REFUSED(ValueError, "head_offset is 4",
                scoring_with({.alibi = alibi, .first_head = 4, .ranks = 2}));
  CHECK_REFUSED(ValueError, "window_size is 0", scoring_with({.local = true}));
}

TEST_CASE_FIXTURE(Attending, "attention to given keys reads them transposed") {
  const Array queries = numbered({2, 3, kSize});
  const Array keys = numbered({2, kSize, 5});
  const Array values = numbered({2, 5, kSize});
  const Array context =
      attend_to_given(host, queries.reshaped({1, 3, 12}), keys.reshaped({1, 5, 12}),
                      values.reshaped({1, 5, 12}), 2, {}, attention.scale);
  take("gemm softmax gemm");
  REQUIRE(context.shape == Extents{1, 2, 3, kSize});
  for (const int head : {0, 1}) {
    CHECK(values_of(context.at(0).at(head)) ==
          context_of(queries.at(head), keys.at(head).transposed(0, 1), values.at(head)));
  }
}

TEST_CASE_FIXTURE(Attending, "long scores go in pieces of 256 MiB that follow on each other") {
  // Two whole heads fit in a piece in the first case, and part of one in the second.
  for (const auto& [queries, pieces] : {std::pair{1000, 2}, {3000, 6}}) {
    const Array keys = array({1, 1 << 16, 3}, kFloat16);
    attend_to_given(host, array({1, queries, 3}, kFloat16), keys, keys, 3, {}, 1);
    REQUIRE(std::ssize(calls) == 3 * pieces);
    std::int64_t rows = 0;
    for (int piece = 0; piece < pieces; ++piece) {
      const stand_in::Gemm& scores = calls[3UL * piece].gemm;
      const auto given = calls[(3 * piece) + 1].argument<Softmax>();
      CHECK(given.first_row == rows);
      CHECK(given.matrix.rows == scores.batch * scores.n);
      CHECK(given.matrix.rows * given.matrix.columns * 2 <= 256 << 20);
      rows += given.matrix.rows;
    }
    CHECK(rows == 3 * queries);
    calls.clear();
  }
}

}  // namespace
}  // namespace ds_jit::runtime::inference
