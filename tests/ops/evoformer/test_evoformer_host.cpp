// The host side of the Evoformer's attention.

#include "kernels_src/common/copy.h"
#include "kernels_src/ops/evoformer/arguments.h"
#include "runtime/ops/evoformer/attention.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime::evoformer {
namespace {

using namespace ds_jit::evoformer;
using namespace testing;
using enum DType;

struct Evoformer : OpTest {
  Evoformer() : OpTest(op) { allocate({2, 3, 72, 4, 32}); }

  void allocate(const Extents& shape, DType dtype = kFloat16) {
    const std::int64_t batch = shape[0], sequences = shape[1], tokens = shape[2], heads = shape[3];
    const Extents mask{batch, sequences, 1, 1, tokens};
    const Extents pair{batch, 1, heads, tokens, tokens};
    const auto like_q = [&] { return array(shape, dtype); };
    call = {.q = like_q(),
            .k = like_q(),
            .v = like_q(),
            .bias1 = array(mask, dtype),
            .bias2 = array(pair, dtype),
            .o = like_q(),
            .lse = array({batch * sequences, heads, round_up(tokens, 32)})};
    grad_o = like_q();
    grads = {like_q(), like_q(), like_q(), array(mask), array(pair)};
  }

  void forward() { attend(host, call); }
  void backward() { differentiate(host, call, grad_o, grads); }

  // Both passes must refuse this in place of the operand.
  template <class Exception>
  void check_refused(Array& operand, const Array& wrong, const char* words) {
    const Array right = std::exchange(operand, wrong);
    CHECK_REFUSED(Exception, words, forward());
    CHECK_REFUSED(Exception, words, backward());
    operand = right;
  }

  Attention call;
  Array grad_o;
  Gradients grads;
};

TEST_CASE_FIXTURE(Evoformer, "the forward pass has a block for each tile of each head's queries") {
  forward();
  const auto launched = take("pad_mask attend");
  const auto padding = launched[0].argument<MaskPadding>();
  CHECK(padding.mask_bias == address(call.bias1));
  CHECK(Extents{padding.rows, padding.tokens, padding.padded_tokens} == Extents{6, 72, 128});
  check_covers(launched[0].blocks(), launched[0].threads(), padding.rows * padding.padded_tokens);

  const auto [inputs, output, lse] = launched[1].argument<Forward>();
  CHECK(launched[1].blocks() == 2 * 3 * 4 * 2);
  CHECK(launched[1].threads() == kThreads);
  CHECK(inputs.queries == address(call.q));
  CHECK(inputs.keys == address(call.k));
  CHECK(inputs.values == address(call.v));
  CHECK(inputs.mask_bias == padding.padded);
  CHECK(inputs.pair_bias == address(call.bias2));
  CHECK(Extents{inputs.sequences, inputs.tokens, inputs.heads, inputs.head_size, inputs.tiles,
                inputs.pair_stride} == Extents{3, 72, 4, 32, 2, 72});
  CHECK(inputs.scale == doctest::Approx(0.1767767));
  CHECK(output == address(call.o));
  CHECK(lse.data == address(call.lse));
  CHECK(lse.stride == 96);
  check_marked({call.o, call.lse});
}

TEST_CASE_FIXTURE(Evoformer, "the backward pass sums the mask's gradient over the heads") {
  backward();
  const auto launched = take("pad_mask query_grad key_value_grad pair_grad sum_parts");
  const auto arguments = launched[1].argument<Backward>();
  CHECK(Extents{launched[1].blocks(), launched[2].blocks(), launched[3].blocks()} ==
        Extents{48, 48, 32});
  CHECK(arguments.output == address(call.o));
  CHECK(arguments.output_grad == address(grad_o));
  CHECK(arguments.log_sum_exp.data == address(call.lse));
  CHECK(arguments.log_sum_exp.stride == 96);
  CHECK(arguments.query_grad == address(grads.q));
  CHECK(arguments.key_grad == address(grads.k));
  CHECK(arguments.value_grad == address(grads.v));
  CHECK(arguments.pair_grad_parts == address(grads.bias2));
  CHECK(arguments.pair_parts == 1);

  const auto sum = launched[4].argument<PartSum>();
  CHECK(sum.parts == arguments.mask_grad_parts);
  CHECK(sum.sums == address(grads.bias1));
  CHECK(Extents{sum.rows, sum.count, sum.columns} == Extents{6, 4, 72});
  check_marked({grads.q, grads.k, grads.v, grads.bias1, grads.bias2});
}

TEST_CASE_FIXTURE(Evoformer, "a pair bias with few tiles has its sequences shared among blocks") {
  // The stand-in has room for 320 blocks.
  for (const auto& [sequences, tokens, parts] :
       {std::tuple{32, 8, 2}, {100, 8, 6}, {290, 8, 18}, {290, 512, 5}, {321, 8, 19}}) {
    allocate({1, sequences, tokens, 1, 8});
    backward();
    const auto launched = take("pad_mask query_grad key_value_grad pair_grad sum_parts");
    const auto arguments = launched[3].argument<Backward>();
    const auto sum = launched[4].argument<PartSum>();
    CHECK(arguments.pair_parts == parts);
    CHECK(launched[3].blocks() == parts * arguments.inputs.tiles * arguments.inputs.tiles);
    CHECK(arguments.mask_grad_parts == address(grads.bias1));
    CHECK(sum.parts == arguments.pair_grad_parts);
    CHECK(sum.sums == address(grads.bias2));
    CHECK(Extents{sum.rows, sum.count, sum.columns} == Extents{1, parts, tokens * 1LL * tokens});
  }
}

TEST_CASE_FIXTURE(Evoformer, "a head is padded to the next size, in memory that every GPU has") {
  constexpr unsigned kLeastSharedBytes = 99 * 1024;  // Of sm_86 and sm_89.
  for (const DType dtype : {kFloat16, kBFloat16}) {
    for (const auto& [size, padded] : {std::pair{8, 16}, {16, 16}, {24, 32}, {40, 64}, {64, 64}}) {
      allocate({1, 1, 8, 1, size}, dtype);
      forward();
      backward();
      for (const Call& each :
           take("pad_mask attend pad_mask query_grad key_value_grad pair_grad")) {
        if (each.name == "pad_mask") continue;
        CHECK(each.variant == format_text("{}/{}", name_of(dtype), padded));
        CHECK(each.geometry.shared_bytes > 0);
        CHECK(each.geometry.shared_bytes <= kLeastSharedBytes);
      }
    }
  }
}

TEST_CASE_FIXTURE(Evoformer, "empty tensors stand for what is absent") {
  call.bias1 = call.bias2 = array({0}, kFloat16);
  grads.bias1 = grads.bias2 = array({0});
  backward();
  const auto launched = take("pad_mask query_grad key_value_grad");
  CHECK(launched[0].argument<MaskPadding>().mask_bias == nullptr);
  CHECK(launched[2].argument<Backward>().inputs.pair_bias == nullptr);
  CHECK(launched[2].argument<Backward>().mask_grad_parts == nullptr);
  check_marked({grads.q, grads.k, grads.v});

  call.lse = array({0});
  call.q = call.k = call.v = call.o = array({2, 5, 3, 72, 4, 32}, kFloat16);
  forward();
  const Call attention = take("pad_mask attend")[1];
  CHECK(attention.blocks() == 2 * 5 * 3 * 4 * 2);
  CHECK(attention.argument<Forward>().log_sum_exp.data == nullptr);
  check_marked({call.o});
}

TEST_CASE_FIXTURE(Evoformer, "inputs are copied unless their rows are whole, aligned packets") {
  allocate({2, 3, 70, 4, 32});
  call.q = unaligned(call.q.shape, kFloat16);
  call.k = with_gaps(call.k.shape, kFloat16);
  forward();
  const auto launched = take("pad_mask copy attend");
  const auto copy = launched[1].argument<gpu::Copy>();
  const Inputs inputs = launched[2].argument<Forward>().inputs;
  CHECK(inputs.queries != address(call.q));
  CHECK(inputs.keys != address(call.k));
  CHECK(inputs.values == address(call.v));
  CHECK(copy.from.data == address(call.bias2));
  CHECK(copy.to.data == inputs.pair_bias);
  CHECK(inputs.pair_stride == 72);
}

TEST_CASE_FIXTURE(Evoformer, "attention that cannot be computed is refused before any launch") {
  const Extents shape = call.q.shape;
  check_refused<TypeError>(call.q, array(shape), "q is float32; convert it to float16 or bfloat16");
  check_refused<TypeError>(call.v, array(shape, kBFloat16), "v is bfloat16 and q is float16");
  check_refused<TypeError>(call.bias1, array(call.bias1.shape), "bias1 is float32");
  check_refused<TypeError>(call.lse, array(call.lse.shape, kFloat16), "convert it to float32");
  check_refused<ValueError>(call.k, on_cpu(shape, kFloat16), "move them to one device");
  check_refused<ValueError>(call.k, array(shape.with(2, 64), kFloat16), "k has the shape");
  check_refused<ValueError>(call.q, call.q.at(0), "give it as [batch, sequences, tokens");
  check_refused<ValueError>(call.bias1, call.bias2, "give it [2, 3, 1, 1, 72]");
  check_refused<ValueError>(call.bias2, call.bias1, "give it [2, 1, 4, 72, 72]");
  check_refused<ValueError>(call.lse, array({6, 4, 72}), "give it [6, 4, 96]");
  for (const int size : {0, 12, 72}) {
    check_refused<ValueError>(call.q, array(shape.with(-1, size), kFloat16),
                              "it must be a multiple of 8, from 8 to 64");
  }

  call.o = unaligned(shape, kFloat16);
  CHECK_REFUSED(ValueError, "o must be contiguous and aligned", forward());
  grads.bias2 = array(call.bias2.shape, kFloat16);
  CHECK_REFUSED(TypeError, "grad_bias2 is float16", backward());
  grads.v = with_gaps(shape, kFloat16);
  CHECK_REFUSED(ValueError, "grad_v must be contiguous", backward());
}

TEST_CASE_FIXTURE(Evoformer, "a GPU before Ampere is refused") {
  driver.capability[kGpu.index] = 75;
  CHECK_REFUSED(UnavailableError, "needs compute capability 8.0, and cuda:1 is sm_75", forward());
  CHECK_REFUSED(UnavailableError, "needs compute capability 8.0, and cuda:1 is sm_75", backward());
}

}  // namespace
}  // namespace ds_jit::runtime::evoformer
