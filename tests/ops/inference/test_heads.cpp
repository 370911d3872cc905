// The host side of splitting, padding and rotating heads.

#include "runtime/ops/inference/heads.h"
#include "tests/ops/inference/inference_test.h"

namespace ds_jit::runtime::inference {
namespace {

bool is_all_zeros(const Array& array) { return values_of(array) == Values(array.size()); }

TEST_CASE_FIXTURE(Transformer, "queries and keys are rotated in place, a thread for each pair") {
  for (const DType dtype : kFloatTypes) {
    for (const int tokens : {1, 16, 17}) {
      const std::array given{array({2, tokens, 80}, dtype), array({2, tokens, 80}, dtype)};
      const auto results = apply_rotary(host, given[0], given[1], {8, true, 100}, 7, 5);
      const auto both = take("rotate rotate");
      for (const int i : {0, 1}) {
        const auto rotation = both[i].argument<Rotation>();
        CHECK(address(results[i]) == address(given[i]));
        CHECK(both[i].variant == name_of(dtype));
        check_covers(both[i].blocks(), both[i].threads(), 2LL * tokens * 4);
        CHECK(both[i].geometry.grid[1] == 2);
        CHECK(rotation.data == address(given[i]));
        CHECK(Extents{rotation.batch, rotation.heads, rotation.tokens} == Extents{2, 5, tokens});
        CHECK(Extents{rotation.batch_stride, rotation.head_stride, rotation.token_stride} ==
              Extents{80LL * tokens, 16, 80});
        CHECK(rotation.first_position == 7);
        CHECK(rotation.rotary.theta == 100);
      }
      check_marked({given[0], given[1]});
    }
  }
}

TEST_CASE_FIXTURE(Transformer, "a rotation of very many heads stays within CUDA's grid") {
  constexpr int kHeads = 1 << 18;
  const Array heads = array({1, 1, 2LL * kHeads});
  apply_rotary(host, heads, heads, {2}, 0, kHeads);
  CHECK(take("rotate rotate")[0].geometry.grid[1] == 65535);
}

TEST_CASE_FIXTURE(Transformer, "a rotation of nothing launches nothing, and a bad one is refused") {
  const Array query = array({1, 2, 16});
  apply_rotary(host, query, query, {0}, 0, 2);
  apply_rotary(host, array({1, 0, 16}), array({1, 0, 16}), {4}, 0, 2);
  check_no_calls();
  CHECK_REFUSED(ValueError, "rotary_dim is 3", apply_rotary(host, query, query, {3}, 0, 2));
  CHECK_REFUSED(ValueError, "up to the head size, 8", apply_rotary(host, query, query, {10}, 0, 2));
  CHECK_REFUSED(ValueError, "offset is -1", apply_rotary(host, query, query, {4}, -1, 2));
  CHECK_REFUSED(ValueError, "do not divide into 3 heads",
                apply_rotary(host, query, query, {4}, 0, 3));
  CHECK_REFUSED(ValueError, "key has the shape [1, 2, 8]",
                apply_rotary(host, query, array({1, 2, 8}), {4}, 0, 2));
}

TEST_CASE_FIXTURE(Transformer, "a product's heads are stacked, and padded with zeros") {
  for (const auto& [size, padded] :
       {std::pair{5, 32}, {32, 64}, {40, 64}, {64, 64}, {80, 128}, {192, 192}}) {
    const Array qkv = numbered({2, 3, 6LL * size});
    const Array stacked = stack_heads(host, qkv, 2);
    take("copy");
    REQUIRE(stacked.shape == Extents{3, 2, 2, 3, padded});
    for (const int part : {0, 1, 2}) {
      CHECK(values_of(stacked.at(part).narrowed(-1, 0, size)) ==
            values_of(as_heads(qkv.narrowed(2, 2LL * part * size, 2LL * size), "part", 2)));
    }
    CHECK(is_all_zeros(stacked.narrowed(-1, size, padded - size)));
  }
}

TEST_CASE_FIXTURE(Transformer, "heads are split, and padding also brings the keys to 128") {
  const Qkv given{numbered({1, 3, 12}), numbered({1, 5, 12}), numbered({1, 5, 12})};
  const Qkv plain = split_heads(host, given, 2, false);
  for (const Qkv& padded : {split_heads(host, given, 2, true), pad_heads(host, plain)}) {
    CHECK(padded[0].shape == Extents{1, 2, 3, 32});
    for (const int i : {1, 2}) {
      CHECK(plain[i].is_contiguous());
      CHECK(values_of(plain[i]) == values_of(as_heads(given[i], "given", 2)));
      REQUIRE(padded[i].shape == Extents{1, 2, 128, 32});
      CHECK(values_of(padded[i].narrowed(2, 0, 5).narrowed(3, 0, 6)) == values_of(plain[i]));
      CHECK(is_all_zeros(padded[i].narrowed(2, 5, 123)));
    }
  }
}

TEST_CASE_FIXTURE(Transformer, "heads that cannot be padded are refused before any is copied") {
  const Array heads = array({1, 2, 3, 8});
  CHECK_REFUSED(ValueError, "a head to pad is 129",
                pad_heads(host, {array({1, 2, 3, 129}), heads, heads}));
  CHECK_REFUSED(ValueError, "keys to pad is 129",
                pad_heads(host, {heads, array({1, 2, 129, 8}), heads}));
  CHECK_REFUSED(TypeError, "value is float16",
                pad_heads(host, {heads, heads, array(heads.shape, kFloat16)}));
}

}  // namespace
}  // namespace ds_jit::runtime::inference
