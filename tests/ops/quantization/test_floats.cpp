// The host side of quantization to small floats.

#include "runtime/ops/quantization/floats.h"
#include "runtime/ops/quantization/ops.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime::quantization {
namespace {

using namespace ds_jit::quantization;
using namespace testing;
using enum DType;

struct FloatQuantizer : OpTest {
  FloatQuantizer() : OpTest(fp_quantizer) {}

  FloatFormat six_bits = float_format(6, 2);  // A group of 8 has 6 bytes of codes, and 4 of scale.
};

TEST_CASE("a format is found by its widths") {
  CHECK(float_format(8, 3).largest == 480);
  CHECK(float_format(12, 4).mantissa_bits == 7);
  CHECK(bytes_of_group(512, float_format(12, 7)) == 772);
  CHECK_THROWS_WITH_AS(float_format(8, 4), doctest::Contains("no format of 8 bits with 4"),
                       ValueError);
}

TEST_CASE_FIXTURE(FloatQuantizer, "encoding gives each group a row of codes and a scale") {
  for (const DType dtype : {kBFloat16, kFloat16}) {
    for (const bool stochastic : {false, true}) {
      for (const int groups : {1, 128, 129}) {
        const Array values = array({groups, 8}, dtype);
        const Array codes = encode_floats(host, {}, values, 8, six_bits, stochastic);
        const Call call = take_one(stochastic ? "encode_floats_randomly" : "encode_floats");
        const auto given = call.argument<FloatCoding>();
        CHECK(codes.shape == Extents{groups, 10});
        CHECK(codes.dtype == kInt8);
        CHECK(call.variant == name_of(dtype));
        check_covers_rows(call.geometry, groups);
        CHECK(given.values == address(values));
        CHECK(static_cast<const void*>(given.codes) == address(codes));
        CHECK(given.format.bits == 6);
        CHECK(given.randomness.call == (stochastic ? host.draws : 0));
        check_marked({codes});
      }
    }
  }
}

TEST_CASE_FIXTURE(FloatQuantizer, "decoding sweeps every value") {
  for (const DType dtype : {kBFloat16, kFloat16}) {
    for (const int groups : {1, 128, 129}) {
      const Array values = array({groups, 8}, dtype);
      decode_floats(host, values, array({groups, 10}, kUInt8), {}, 8, six_bits);
      const Call call = take_one("decode_floats");
      CHECK(call.variant == name_of(dtype));
      check_covers(call.blocks(), call.threads() * kFloatSweep.packets * kFloatLanes,
                   values.size());
      CHECK(call.argument<FloatCoding>().values == address(values));
      check_marked({values});
    }
  }
}

TEST_CASE_FIXTURE(FloatQuantizer, "chosen slices are decoded from all the codes") {
  for (const DType dtype : {kBFloat16, kFloat16}) {
    const Array slices = array({2}, kInt32);
    decode_floats(host, array({2, 3, 8}, dtype), array({5, 3, 10}, kInt8), slices, 8, six_bits);
    const Call call = take_one("decode_slices");
    const auto given = call.argument<FloatCoding>();
    CHECK(call.variant == name_of(dtype));
    CHECK(given.slices == address(slices));
    CHECK(Extents{given.matrix.rows, given.slice_groups, given.slice_count} == Extents{6, 3, 5});
  }
  decode_floats(host, array({0, 8}, kFloat16), array({10}, kInt8), array({0}, kInt32), 8, six_bits);
  CHECK(encode_floats(host, {}, array({0}, kFloat16), 8, six_bits, false).shape == Extents{0, 10});
  check_no_calls();
}

TEST_CASE_FIXTURE(FloatQuantizer, "the kernels never see an unaligned address") {
  const Array values = unaligned({2, 8}, kFloat16);
  const Array codes = unaligned({2, 10}, kInt8);
  const auto check_aligned = [](const Call& call) {
    CHECK(reinterpret_cast<std::uintptr_t>(call.argument<FloatCoding>().values) % 16 == 0);
    CHECK(reinterpret_cast<std::uintptr_t>(call.argument<FloatCoding>().codes) % 16 == 0);
  };
  CHECK(address(encode_floats(host, codes, values, 8, six_bits, false)) == address(codes));
  check_aligned(take("encode_floats copy")[0]);
  decode_floats(host, values, codes, {}, 8, six_bits);
  check_aligned(take("decode_floats copy")[0]);
  check_marked({codes, values});
}

TEST_CASE_FIXTURE(FloatQuantizer, "groups and codes of the wrong size are refused") {
  const Array values = array({24}, kFloat16);
  const Array codes = array({29}, kInt8);
  CHECK_REFUSED(TypeError, "convert it to bfloat16 or float16",
                encode_floats(host, {}, array({8}), 8, six_bits, false));
  CHECK_REFUSED(ValueError, "group_size is 0", encode_floats(host, {}, values, 0, six_bits, false));
  CHECK_REFUSED(ValueError, "into groups of 12",
                encode_floats(host, {}, values, 12, six_bits, false));
  CHECK_REFUSED(ValueError, "into groups of 16",
                encode_floats(host, {}, values, 16, six_bits, false));
  CHECK_REFUSED(ValueError, "out has 29 elements; give it 30",
                encode_floats(host, codes, values, 8, six_bits, false));
  CHECK_REFUSED(ValueError, "has 29 elements; give it 30",
                decode_floats(host, values, codes, {}, 8, six_bits));
  CHECK_REFUSED(ValueError, "has 29 elements; give it 20",
                decode_floats(host, values, codes, array({3}, kInt32), 8, six_bits));
  CHECK_REFUSED(TypeError, "indexes is int64",
                decode_floats(host, values, codes, array({3}, kInt64), 8, six_bits));
}

}  // namespace
}  // namespace ds_jit::runtime::quantization
