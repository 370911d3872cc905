// The host side of random layerwise token dropping.

#include "kernels_src/ops/random_ltd/arguments.h"
#include "runtime/ops/random_ltd/tokens.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime::random_ltd {
namespace {

using namespace ds_jit::random_ltd;
using namespace testing;
using enum DType;

struct Tokens : OpTest {
  Tokens() : OpTest(op) {}

  Array indices = array({2, 3}, kInt32);
};

Extents strides_of(const TokenMove::Side& side) { return {side.batch_stride, side.token_stride}; }

TEST_CASE_FIXTURE(Tokens, "each row of indices is sorted in place by one block") {
  const Array layers = array({4, 2, 3}, kInt32);
  CHECK(address(sort_tokens(host, layers, 9)) == address(layers));
  const Call call = take_one("sort_tokens");
  const auto sort = call.argument<TokenSort>();
  CHECK(call.blocks() == 8);
  CHECK(call.threads() == gpu::kWordThreads);
  CHECK(sort.indices == address(layers));
  CHECK(sort.kept == 3);
  CHECK(sort.tokens == 9);
  check_marked({layers});

  sort_tokens(host, with_gaps({2, 3}, kInt32), 9);
  take("sort_tokens copy");
}

TEST_CASE_FIXTURE(Tokens, "tokens move in the widest words that fit, a thread for each") {
  for (const auto& [channels, word_bytes] :
       {std::pair{1, 2}, {2, 4}, {4, 8}, {8, 16}, {43, 2}, {1024, 16}}) {
    for (const bool batch_first : {true, false}) {
      const Array all =
          array(batch_first ? Extents{2, 5, channels} : Extents{5, 2, channels}, kFloat16);
      const Array chosen = gather_tokens(host, all, indices, batch_first);
      const Call call = take_one("move_tokens");
      const auto move = call.argument<TokenMove>();
      const std::int64_t words = 2 * channels / word_bytes;
      CHECK(chosen.shape == all.shape.with(batch_first ? 1 : 0, 3));
      CHECK(chosen.dtype == kFloat16);
      check_covers(call.blocks(), call.threads(), 6 * words);
      CHECK(move.gathers);
      CHECK(move.word_bytes == word_bytes);
      CHECK(Extents{move.batch, move.kept, move.tokens, move.words} == Extents{2, 3, 5, words});
      CHECK(strides_of(move.all) ==
            (batch_first ? Extents{5 * words, words} : Extents{words, 2 * words}));
      CHECK(strides_of(move.chosen) ==
            (batch_first ? Extents{3 * words, words} : Extents{words, 2 * words}));
      CHECK(move.chosen.data == address(chosen));
      CHECK(move.indices == address(indices));
    }
  }
  check_marked({});
}

TEST_CASE_FIXTURE(Tokens, "a view is gathered where it lies, unless its channels have gaps") {
  const auto move_from = [&](const Array& all) {
    gather_tokens(host, all, indices, true);
    return take_one("move_tokens").argument<TokenMove>();
  };
  const Array swapped = array({5, 2, 4}).transposed(0, 1);
  CHECK(move_from(swapped).all.data == address(swapped));
  CHECK(strides_of(move_from(swapped).all) == Extents{1, 2});
  CHECK(move_from(unaligned({2, 5, 4})).word_bytes == 4);
  CHECK(move_from(array({2, 5, 6}).narrowed(2, 0, 4)).word_bytes == 8);
  const Array spread = with_gaps({2, 5, 4});
  CHECK(move_from(spread).all.data != address(spread));
}

TEST_CASE_FIXTURE(Tokens, "scattering writes in place, except to an expanded tensor") {
  const Array all = array({2, 5, 4});
  const Array chosen = array({2, 3, 4});
  host.records_gradients = true;
  CHECK_REFUSED(ValueError, "activations requires grad",
                scatter_tokens(host, all, chosen, indices, true));
  host.records_gradients = false;
  CHECK(address(scatter_tokens(host, all, chosen, indices, true)) == address(all));
  const auto move = take_one("move_tokens").argument<TokenMove>();
  CHECK_FALSE(move.gathers);
  CHECK(move.all.data == address(all));
  CHECK(move.chosen.data == address(chosen));
  check_marked({all});

  const Array expanded = numbered({2, 4}).repeated(0, 5);
  const Array fresh = scatter_tokens(host, expanded, chosen, indices, true);
  CHECK(take_one("move_tokens").argument<TokenMove>().all.data == address(fresh));
  CHECK(fresh.is_contiguous());
  CHECK(values_of(fresh) == values_of(expanded));
  check_marked({});
}

TEST_CASE_FIXTURE(Tokens, "masks are gathered for each layer, or cropped to a corner") {
  for (const int kept : {1, 8, 9}) {
    const Array output =
        gather_masks(host, array({2, 1, 9, 9}, kBool), array({4, 2, kept}, kInt32));
    const Call call = take_one("gather_masks");
    const auto gather = call.argument<MaskGather>();
    CHECK(output.shape == Extents{4, 2, 1, kept, kept});
    CHECK(output.dtype == kBool);
    check_covers(call.blocks(), call.threads(), output.size());
    CHECK(Extents{gather.layers, gather.batch, gather.kept, gather.tokens} ==
          Extents{4, 2, kept, 9});
    CHECK(gather.word_bytes == 1);
    CHECK(gather.output == address(output));

    const Array masks = numbered({2, 1, 12, 12});
    const Array corner = crop_masks(host, masks, kept);
    take("copy");
    CHECK(corner.shape == Extents{2, 1, kept, kept});
    CHECK(values_of(corner) == values_of(masks.narrowed(2, 0, kept).narrowed(3, 0, kept)));
  }
}

TEST_CASE_FIXTURE(Tokens, "keeping no tokens launches nothing") {
  const Array masks = array({2, 1, 5, 5});
  CHECK(gather_tokens(host, array({2, 5, 4}), array({2, 0}, kInt32), true).shape ==
        Extents{2, 0, 4});
  CHECK(gather_masks(host, masks, array({3, 2, 0}, kInt32)).size() == 0);
  CHECK(crop_masks(host, masks, 0).size() == 0);
  sort_tokens(host, array({0, 3}, kInt32), 5);
  check_no_calls();
}

TEST_CASE_FIXTURE(Tokens, "indices and masks of the wrong kind are refused") {
  const Array all = array({2, 5, 4});
  const Array masks = array({2, 1, 5, 5});
  CHECK_REFUSED(TypeError, "indices is int64; convert it to int32",
                sort_tokens(host, array({3}, kInt64), 5));
  CHECK_REFUSED(ValueError, "original_tokens is -1", sort_tokens(host, indices, -1));
  CHECK_REFUSED(TypeError, "sorted_indices is int64",
                gather_tokens(host, all, array({2, 3}, kInt64), true));
  CHECK_REFUSED(ValueError, "give it as [5, kept]", gather_tokens(host, all, indices, false));
  CHECK_REFUSED(ValueError, "[batch, tokens, channels]", gather_tokens(host, masks, indices, true));
  CHECK_REFUSED(ValueError, "give it [2, 3, 4]", scatter_tokens(host, all, all, indices, true));
  CHECK_REFUSED(ValueError, "give it as [layers, 2, kept]", gather_masks(host, masks, indices));
  CHECK_REFUSED(ValueError, "[batch, 1, tokens, tokens]", crop_masks(host, array({2, 1, 5, 4}), 2));
  CHECK_REFUSED(ValueError, "truncated_seq_len is 6", crop_masks(host, masks, 6));
}

}  // namespace
}  // namespace ds_jit::runtime::random_ltd
