"""The evoformer_attn op, element by element against float64."""

import itertools
import sys

import pytest
import torch

import ds_jit
from ds_jit._check.cases.evoformer import assert_right, forward_and_backward
from ds_jit._check.comparison import assert_near, assert_within
from ds_jit._check.formulas import evoformer as formulas
from gpu_data import Random
from support import PROGRAMS, run, without_toolchain

pytestmark = pytest.mark.gpu
each_dtype = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)


@pytest.fixture
def op():
    return ds_jit.load("evoformer_attn")


def operands(random, batch=2, sequences=2, tokens=70, heads=2, size=32):
    """q, k, v and the two biases, and then the gradient of the output."""
    q, k, v, grad_o = (random(batch, sequences, tokens, heads, size) for _ in range(4))
    mask, pair = random(batch, sequences, 1, 1, tokens), random(batch, 1, heads, tokens, tokens)
    return [q, k, v, mask, pair], grad_o


def check(op, inputs, grad_o):
    results = forward_and_backward(op, inputs, grad_o)
    assert_right(results, [x for x in inputs if x is not None], grad_o)
    return results


@each_dtype
@pytest.mark.parametrize(
    "tokens", [0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 200]
)
def test_every_length(op, dtype, tokens):
    check(op, *operands(Random(dtype), tokens=tokens))


@each_dtype
@pytest.mark.parametrize("size", range(8, 65, 8))
def test_every_head_size(op, dtype, size):
    check(op, *operands(Random(dtype), batch=1, heads=3, size=size))


@pytest.mark.parametrize(
    ("batch", "sequences", "heads"),
    [(0, 2, 2), (2, 0, 2), (2, 2, 0), (1, 1, 1), (1, 31, 2), (1, 32, 1), (3, 50, 2)],
)
def test_every_way_to_sum_the_biases_gradients(op, batch, sequences, heads):
    inputs, grad_o = operands(Random(torch.float16), batch, sequences, 20, heads, 8)
    if heads == 0:  # The pair bias is then empty, and its gradient counts as absent.
        inputs[4] = None
    check(op, inputs, grad_o)


@each_dtype
@pytest.mark.parametrize("absent", [[3], [4], [3, 4]])
def test_absent_biases(op, dtype, absent):
    inputs, grad_o = operands(Random(dtype))
    check(op, [None if i in absent else x for i, x in enumerate(inputs)], grad_o)


@pytest.mark.parametrize("leading", [(), (3,), (2, 1, 3)])
def test_any_leading_axes_without_biases(op, leading):
    q, k, v, grad_o = (Random(torch.float16)(*leading, 20, 2, 16) for _ in range(4))
    check(op, [q, k, v, None, None], grad_o)


@pytest.mark.parametrize(
    ("dtype", "hidden"),
    [
        (torch.float16, -torch.inf),
        (torch.bfloat16, -torch.inf),
        (torch.bfloat16, -1e9),
        (torch.bfloat16, torch.finfo(torch.bfloat16).min),
    ],
    ids=str,
)
def test_masks(op, dtype, hidden):
    inputs, grad_o = operands(Random(dtype), batch=1, sequences=4, tokens=140)
    v, mask, pair = inputs[2:]
    mask[:, 0, ..., 1::2] = hidden
    mask[:, 1, ..., :70] = hidden  # The softmax starts with a tile that has nothing to see.
    mask[:, 2, ..., 60:] = hidden
    mask[:, 3] = hidden
    pair[..., 5, :] = hidden
    o, _, _, grad_v, *_ = check(op, inputs, grad_o)

    if hidden == -torch.inf:
        assert not o[:, 3].any()
        assert not o[:, :, 5].any()
        assert not grad_v[:, 1, :70].any()
    else:
        assert_near(o[:, 3, 0], v[:, 3].double().mean(1))


@each_dtype
def test_scores_far_beyond_the_range_of_exp(op, dtype):
    inputs, grad_o = operands(Random(dtype))
    inputs[3] += torch.tensor([300, -300], device="cuda").view(2, 1, 1, 1)
    check(op, inputs, grad_o)


def test_a_nan_reaches_only_the_head_that_holds_it(op):
    inputs, grad_o = operands(Random(torch.float16))
    inputs[1][1, 0, 69, 1, 0] = torch.nan
    o, grad_q, *_ = forward_and_backward(op, inputs, grad_o)
    expected = torch.zeros_like(o, dtype=torch.bool)
    expected[1, 0, :, 1] = True
    assert torch.equal(o.isnan(), expected)
    assert torch.equal(grad_q.isnan(), expected)


@pytest.mark.parametrize("tokens", [64, 70])
def test_unaligned_and_strided_inputs_give_the_same_bits(op, tokens):
    inputs, grad_o = operands(Random(torch.bfloat16), tokens=tokens)
    expected = check(op, inputs, grad_o)
    for view in (Random(torch.bfloat16, offset=1).copy, lambda x: x.mT.contiguous().mT):
        results = forward_and_backward(op, [view(x) for x in inputs], view(grad_o))
        assert all(itertools.starmap(torch.equal, zip(results, expected, strict=True)))


def test_the_log_sum_exp_is_written_if_there_is_room_for_it(op):
    (q, k, v, *biases), _ = operands(Random(torch.float16))
    o, alone, lse = torch.zeros_like(q), torch.zeros_like(q), torch.zeros(4, 2, 96, device="cuda")
    op.attention(q, k, v, *biases, o, lse)
    expected = formulas.scores(q, k, biases).logsumexp(-1).flatten(0, 1)
    assert_within(lse[..., :70], expected, atol=1e-4)
    assert lse[..., 70:].isposinf().all()
    op.attention(q, k, v, *biases, alone, lse[:0])
    assert torch.equal(alone, o)


def test_a_bias_s_gradient_may_be_left_out(op):
    inputs, grad_o = operands(Random(torch.float16))
    (q, k, v, *biases), (o, *expected) = inputs, check(op, inputs, grad_o)
    lse = torch.empty(4, 2, 96, device="cuda")
    op.attention(q, k, v, *biases, o, lse)
    for left_out in (3, 4):
        grads = [torch.zeros_like(x[:0] if i == left_out else x) for i, x in enumerate(expected)]
        op.attention_bwd(grad_o, q, k, v, o, lse, torch.empty_like(lse), *biases, *grads)
        assert list(map(torch.equal, grads, expected)) == [i != left_out for i in range(5)]


def test_refusals_name_the_limit(op):
    for size in (12, 72):
        with pytest.raises(ValueError, match="a multiple of 8, from 8 to 64"):
            forward_and_backward(op, *operands(Random(torch.float16), size=size))
    with pytest.raises(TypeError, match="q is float32; convert it to float16 or bfloat16"):
        forward_and_backward(op, *operands(Random(torch.float32)))
    (q, k, v, mask, pair), grad_o = operands(Random(torch.float16))
    with pytest.raises(ValueError, match=r"bias1 has the shape .*; give it \[2, 2, 1, 1, 70\]"):
        forward_and_backward(op, [q, k, v, pair, mask], grad_o)


def test_a_training_crop_is_right_and_the_same_in_every_run(op):
    inputs, grad_o = operands(Random(torch.bfloat16), 1, 128, 256, 8, 32)
    first, second = check(op, inputs, grad_o), forward_and_backward(op, inputs, grad_o)
    assert all(itertools.starmap(torch.equal, zip(first, second, strict=True)))


def test_memory_grows_with_the_length_and_not_with_its_square(op):
    def peak_bytes(tokens):
        inputs, grad_o = operands(Random(torch.bfloat16), 1, 256, tokens, 4, 32)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        forward_and_backward(op, inputs, grad_o)
        return torch.cuda.max_memory_allocated() - before

    attention_matrix = 256 * 4 * 1024**2 * 2
    assert peak_bytes(1024) < min(2.3 * peak_bytes(512), attention_matrix / 6)


def test_offsets_beyond_32_bits(op):
    if torch.cuda.mem_get_info()[0] < 40 * 2**30:
        pytest.skip("needs 40 GiB on the GPU")
    inputs, grad_o = operands(Random(torch.float16), 1, 1, 64, 8, 64)
    sequences = 2**31 // grad_o.numel() + 1

    def as_last_sequence(x):
        large = x.new_zeros(1, sequences, *x.shape[2:])
        large[:, -1:] = x
        return large

    large = [*map(as_last_sequence, inputs[:4]), inputs[4]]
    results = forward_and_backward(op, large, as_last_sequence(grad_o))
    for actual, expected in zip(results, check(op, inputs, grad_o), strict=True):
        assert torch.equal(actual[:, -1:], expected)


@pytest.mark.linux
def test_deepspeed_s_own_function_needs_no_toolchain_and_no_cutlass():
    command = [*without_toolchain(), sys.executable, PROGRAMS / "evoformer.py"]
    run(*command, env={"CUTLASS_PATH": None})
