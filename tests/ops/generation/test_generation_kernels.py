"""The generation op's kernels, element by element against float64."""

from functools import partial

import pytest
import torch

import ds_jit
from ds_jit._check.case import FLOAT_TYPES, HALF_TYPES
from ds_jit._check.cases.generation import Shape, decode_and_compare, random_stack
from ds_jit._check.comparison import assert_equal, assert_within
from ds_jit._check.formulas import generation as formulas
from ds_jit._generation.runner import Runner
from ds_jit._generation.unsupported import UnsupportedError

pytestmark = pytest.mark.gpu


@pytest.fixture(params=FLOAT_TYPES, ids=str)
def random(request):
    return partial(torch.randn, dtype=request.param, device="cuda")


class Sequences:
    """A random stack with a random past, whose every call is compared with the formulas."""

    def __init__(self, shape, random, batch=1, length=0):
        self.shape, self.random, self.batch = shape, random, batch
        self.stack = random_stack(shape, random)
        self.run = Runner(ds_jit.load("generation"), self.stack)
        parts = random(2 * len(shape.windows), batch, shape.kv_heads, length, shape.head_size)
        self.past = list(parts) if length else []

    def add(self, tokens=1, mask=None, embeddings=None, rotary_rows=None):
        angles = self.random(rotary_rows or self.batch, tokens, self.shape.head_size // 2).float()
        rotary = torch.cat([angles.cos(), angles.sin()], -1) if self.shape.is_gated else None
        if embeddings is None:
            embeddings = self.random(self.batch, tokens, self.shape.width)
        decoded = decode_and_compare(self.run, self.stack, embeddings, rotary, mask, self.past)
        self.past = decoded.cache
        return decoded


@pytest.mark.parametrize("activation", ["tanh_gelu", "relu", "silu", "gelu"])
def test_every_batch_size(activation, random):
    for batch in (1, 2, 3, 4, 5, 8, 9, 15, 16, 17):
        sequences = Sequences(Shape(activation), random, batch)
        for tokens in (1, 3, 1, 1):
            sequences.add(tokens, rotary_rows=1 if batch % 2 else batch)


@pytest.mark.parametrize("activation", ["tanh_gelu", "silu"])
@pytest.mark.parametrize("batch", [1, 3, 16])
def test_widths_around_a_warp_s_chunk_and_a_block_s(activation, batch, random):
    for width, mlp_width in [
        (32, 64),
        (128, 224),
        (256, 288),
        (992, 1056),
        (2048, 4128),
        (2080, 32),
        (64, 8224),
        (4128, 32),
    ]:
        sequences = Sequences(Shape(activation, width, mlp_width, windows=(0,)), random, batch)
        sequences.add(2)
        sequences.add()


def launches_with_two_tiles():
    kernels = ds_jit._core.op_kernels("generation", "cuda")
    counts = ds_jit._core.op_launch_counts("generation", "cuda")
    return sum(
        count
        for (name, arguments, _), count in zip(kernels, counts, strict=True)
        if (name, arguments[-1:]) == ("project_held", ["2"])
    )


@pytest.mark.parametrize("activation", ["tanh_gelu", "silu"])
@pytest.mark.parametrize("batch", [5, 8, 9, 16])
@pytest.mark.parametrize("dtype", HALF_TYPES, ids=str)
def test_blocks_that_hold_two_tiles(activation, batch, dtype):
    gpu = torch.cuda.get_device_properties(0)
    if gpu.major < 9:
        pytest.skip("needs compute capability 9.0")
    random = partial(torch.randn, dtype=dtype, device="cuda")
    wide = 32 * gpu.multi_processor_count
    for width, mlp_width, heads in [
        (32, wide, 2),
        (160, wide, 2),
        (992, wide, 2),
        (1024, 4096, 4 * (gpu.multi_processor_count // 4)),
        (1024, 4096, 4 * (gpu.multi_processor_count // 4) + 2),  # Its keys' tiles do not pair up.
        (wide // 2 // 32 * 32, 1056, 2),
        (wide // 4 // 32 * 32, 4064, 2),
    ]:
        shape = Shape(activation, width, mlp_width, heads, heads // 2, 16, windows=(0,))
        before = launches_with_two_tiles()
        Sequences(shape, random, batch, 3).add()
        assert launches_with_two_tiles() > before


@pytest.mark.parametrize(
    ("heads", "kv_heads", "size"),
    [(4, 4, 8), (4, 2, 24), (1, 1, 64), (8, 2, 64), (18, 2, 80), (5, 1, 128), (2, 2, 128)],
)
def test_heads_and_lengths_around_a_split(heads, kv_heads, size, random):
    shape = Shape("silu", heads=heads, kv_heads=kv_heads, head_size=size, windows=(0, 300))
    for length in (1, 63, 127, 254, 511, 1022, 8191):
        sequences = Sequences(shape, random, 2, length)
        for _ in range(3):
            sequences.add()


@pytest.mark.parametrize("mask_type", [torch.bool, torch.int64])
@pytest.mark.parametrize("length", [20, 700])
def test_padding_is_never_read(mask_type, length, random):
    sequences = Sequences(Shape("silu", kv_heads=2, windows=(0, 7)), random, 3, length)
    mask = torch.rand(3, length + 5, device="cuda") > 0.3
    mask[1, : length - 2], mask[:, length:] = False, True
    for part in sequences.past:
        part.masked_fill_(~mask[:, None, :length, None], 1000)
    for tokens in (1, 3, 1):
        length += tokens
        sequences.add(tokens, mask.to(mask_type)[:, :length])


def test_a_token_that_sees_nothing_gets_no_context(random):
    Sequences(Shape("relu"), random, 2, 600).add(1, torch.zeros(2, 601, device="cuda").long())


@pytest.mark.parametrize("batch", [1, 16])
def test_a_layer_norm_of_values_far_from_zero(batch):
    random = partial(torch.randn, device="cuda")
    sequences = Sequences(Shape("relu", width=1024, windows=(0,)), random, batch)
    embeddings = 1000 + random(batch, 1, 1024)
    actual = sequences.run(embeddings, None, None, []).cache[0]
    expected = formulas.decode(sequences.stack, embeddings, None, None, []).cache[0]
    assert_within(actual, expected, atol=1e-3)


def test_strided_and_unaligned_inputs(random):
    sequences = Sequences(Shape("silu", kv_heads=3), random, 2, 9)
    sequences.past = [random(2, 9, 3, 17)[..., 1:].transpose(1, 2) for _ in sequences.past]
    sequences.add(embeddings=random(2, 1, 2 * 96)[..., ::2])
    sequences.add(embeddings=random(2 * 96 + 1)[1:].view(2, 1, 96))
    sequences.add(3, embeddings=random(2 * 3 * 96 + 1)[1:].view(2, 3, 96))


def test_the_cache_grows_in_place_until_it_is_full(random):
    sequences = Sequences(Shape("relu", windows=(0,)), random)
    addresses = [sequences.add().cache[0].data_ptr() for _ in range(131)]
    assert len(set(addresses[:129])) == len(set(addresses[129:])) == 1
    assert addresses[128] != addresses[129]


def test_a_second_continuation_leaves_the_first_alone(random):
    sequences = Sequences(Shape("relu"), random)
    common = sequences.add(4).cache
    first = sequences.add().cache
    before = torch.stack(first)
    for past in (common, [part[:, :, :3] for part in first]):
        sequences.past = past
        sequences.add()
    assert_equal(torch.stack(first), before)


def test_a_layer_may_lack_what_its_window_hides_and_no_more(random):
    sequences = Sequences(Shape("silu", windows=(5, 0)), random, 2, 20)
    for tokens in (1, 1, 3):
        sequences.past[:2] = [part[:, :, -4:] for part in sequences.past[:2]]
        sequences.add(tokens)
    short = [part[:, :, -3:] for part in sequences.past[:2]] + sequences.past[2:]
    with pytest.raises(UnsupportedError, match="layer 0 of the cache has 3 tokens; give it 4"):
        sequences.run(random(2, 1, 96), None, None, short)


def test_streams_do_not_share_working_memory(random):
    sequences = Sequences(Shape("relu", 1024, 4096, windows=(0,) * 8), random)
    inputs = random(4, 1, 1, 1024)
    expected = [sequences.run(each, None, None, []).last_hidden_state for each in inputs]
    streams, actual = [torch.cuda.Stream() for _ in inputs], []
    torch.cuda.synchronize()
    for _ in range(5):
        for stream, each in zip(streams, inputs, strict=True):
            with torch.cuda.stream(stream):
                actual.append(sequences.run(each, None, None, []).last_hidden_state)
    torch.cuda.synchronize()
    assert_equal(torch.stack(actual), torch.stack(expected * 5))


@pytest.mark.parametrize("tokens", [0, 1, 255, 257])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_the_rotary_table(tokens, dtype):
    positions = torch.randint(-5, 1 << 17, (2, 2 * tokens), device="cuda")[:, ::2]
    frequencies = torch.rand(5, dtype=dtype, device="cuda")
    actual = ds_jit.load("generation")._rotary_table(positions, frequencies, 0.5)
    assert_within(actual, formulas.rotary_table(positions, frequencies, 0.5), atol=2e-7)
