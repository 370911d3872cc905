"""transformer_inference's softmax, rotary embedding, and attention with its KV cache."""

import itertools
import time
from dataclasses import dataclass

import pytest
import torch
from torch.multiprocessing.reductions import StorageWeakRef

import ds_jit
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas.inference import rotate, softmax
from gpu_data import DTYPES, UNUSED, WIDTHS, ForDtype, Random

pytestmark = pytest.mark.gpu

only_float16 = pytest.mark.parametrize("random", [torch.float16], indirect=True, ids=str)


@pytest.fixture(params=DTYPES, ids=str)
def random(request):
    return Random(request.param)


@pytest.fixture
def op(random):
    op = ForDtype(ds_jit.load("transformer_inference"), random.dtype)
    yield op
    op.release_workspace()


@dataclass
class Layer:
    heads: int = 4
    kv_heads: int = 4
    size: int = 64
    rotary: int = 0
    in_halves: bool = True
    causal: bool = True
    window: int | None = None

    @property
    def width(self):
        return (self.heads + 2 * self.kv_heads) * self.size

    def run(self, op, qkv, mask=UNUSED, alibi=UNUSED, number=0, newer=(True, None, None)):
        return op.softmax_context(
            *(
                qkv,
                mask,
                self.rotary,
                self.in_halves,
                not self.in_halves,
                self.heads,
                self.kv_heads,
            ),
            *(self.size**-0.25, self.causal, bool(self.window), self.window or 1, False, number, 2),
            *(alibi, 1e4, *newer),
        )

    def expect(self, qkv, bias=0):
        parts = qkv.double().unflatten(-1, (-1, self.size)).transpose(1, 2)
        query, key, value = parts.split([self.heads, self.kv_heads, self.kv_heads], 1)
        query, key = (rotate(each, self.rotary, self.in_halves, 1e4) for each in (query, key))
        shared = [each.repeat_interleave(self.heads // self.kv_heads, 1) for each in (key, value)]
        weights = softmax(query @ shared[0].mT / self.size**0.5 + bias, self.causal, self.window)
        return (weights @ shared[1]).transpose(1, 2).flatten(2), key, value


def assert_attention(actual, expected):
    assert_near(actual, expected, 8000 if actual.dtype == torch.float32 else 12)


@pytest.mark.parametrize("offset", [0, 1])
def test_softmax_with_masks_alibi_and_windows(op, random, offset):
    random = Random(random.dtype, offset)
    variants = itertools.cycle(itertools.product([True, False], [None, 5], range(5)))
    for keys, queries, _ in itertools.product(WIDTHS, [0, 1, 6], range(3)):
        causal, window, kind = next(variants)
        x, alibi = random(2, 3, queries, keys, scale=3), random(2 * 6, 1, keys)
        shape = [None, (2, keys), (2, 1, 1, keys), (2, 1, queries, keys + 1), (1, 3, queries, keys)]
        mask, bias = UNUSED, alibi.view(2, 6, 1, keys)[:, 3:].double() if kind % 2 else 0
        if kind:
            mask = random(*shape[kind])
            bias = bias + (mask[:, None, None] if kind == 1 else mask[..., :keys]).double()
        expected = softmax(0.5 * x.double() + bias, causal, window)
        rules = (causal, False, bool(window), window or 1, False, 0.5, 3, 2)
        assert op.softmax(x, mask, alibi if kind % 2 else UNUSED, *rules) is x
        assert_near(x, expected, 4)


def test_a_row_that_sees_nothing_is_zeros(op, random):
    x, mask = random(1, 1, 2, 16), random.copy(torch.full((1, 16), -torch.inf))
    assert not op.softmax(x, mask, UNUSED, False, False, False, 1, False, 1.0, 0, 1).any()


@pytest.mark.parametrize(("size", "rotated"), [(64, 64), (80, 20), (7, 2), (256, 0)])
@pytest.mark.parametrize("in_halves", [True, False])
def test_rotary_embedding(op, random, size, rotated, in_halves):
    both = random(2, 3, 21, 5 * size)
    heads = both.unflatten(-1, (5, size)).transpose(2, 3)
    expected = rotate(heads, rotated, in_halves, 500.0, 7).transpose(2, 3).flatten(-2)
    op.apply_rotary_pos_emb(*both, rotated, 7, 5, in_halves, 500.0)
    assert_near(both, expected, 8 if random.dtype == torch.float32 else 1)


LAYERS = [
    Layer(),
    Layer(kv_heads=2, size=128, rotary=128),
    Layer(kv_heads=1, size=80, rotary=20, in_halves=False),
    Layer(heads=3, kv_heads=3, size=100, rotary=24, window=9),
    Layer(heads=1, kv_heads=1, size=256),
    Layer(heads=2, kv_heads=1, size=1),
]


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: f"size{layer.size}")
@pytest.mark.parametrize(
    ("batch", "prompt", "total"), [(1, 1, 5), (3, 2, 4), (1, 61, 135), (2, 1030, 1033)]
)
def test_a_prompt_and_then_tokens_give_what_one_pass_does(op, random, layer, batch, prompt, total):
    qkv, alibi = random(batch, total, layer.width), random(batch * layer.heads, 1, total)
    mask = random(batch, 1, 1, total)
    mask[..., 1::3] = torch.finfo(mask.dtype).min
    biased = batch > 1
    bias = mask.double() + alibi.view(batch, -1, 1, total) if biased else 0
    context, keys, values = layer.expect(qkv, bias)

    pieces = []
    for start, end in itertools.pairwise([0, *range(prompt, total + 1)]):
        extras = (mask[..., :end], alibi[..., :end]) if biased else ()
        piece, cached_keys, cached_values = layer.run(op, qkv[:, start:end], *extras)
        pieces.append(piece)
    assert_attention(torch.cat(pieces, 1), context)
    assert_near(cached_keys, keys, 400 if random.dtype == torch.float32 else 1)
    assert_near(cached_values, values, 0)


def test_an_encoder_and_the_signature_before_0_15_2(op, random):
    layer = Layer(causal=False)
    qkv, mask = random(3, 21, layer.width), random(3, 21)
    context = layer.run(op, qkv, mask, newer=())[0]
    assert_attention(context, layer.expect(qkv, mask[:, None, None])[0])
    with pytest.raises(ValueError, match="may be a new input or continue the last one"):
        layer.run(op, qkv[:, :1])
    for empty in (qkv[:0], qkv[:, :0], qkv[:0, :1]):
        op.reset_cache()
        assert layer.run(op, empty)[0].shape == (*empty.shape[:2], 256)


@pytest.mark.parametrize("heads", [1, 6])
@only_float16
def test_a_long_prompt_s_scores_take_bounded_memory(op, random, heads):
    layer, tokens = Layer(heads, heads, size=8), 12000 if heads == 1 else 5000
    qkv = random(1, tokens, layer.width)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    context = layer.run(op, qkv)[0]
    assert torch.cuda.max_memory_allocated() - before < 300 << 20
    parts = qkv.float().unflatten(-1, (3, heads, 8)).permute(2, 0, 3, 1, 4)
    expected = torch.nn.functional.scaled_dot_product_attention(*parts, is_causal=True)
    assert_near(context, expected.transpose(1, 2).flatten(2), 40)


def test_the_cache_s_memory_follows_what_is_used(op, random):
    layer = Layer()
    long, short = random(4, 1000, layer.width), random(1, 10, layer.width)
    layer.run(op, short)
    op.reset_cache()
    before = torch.cuda.memory_allocated()
    for qkv in (short, long, short):
        layer.run(op, qkv)
        needed = qkv.nbytes * 2 // 3
        assert needed <= torch.cuda.memory_allocated() - before <= 1.2 * needed + (1 << 17)
    op.reset_cache()
    assert torch.cuda.memory_allocated() == before


def test_layers_are_apart_and_a_prompt_can_be_repeated(op, random):
    layer = Layer(kv_heads=2)
    prompts, token = random(2, 2, 9, layer.width), random(6, 1, layer.width)
    for number, prompt in enumerate(prompts):
        layer.run(op, prompt, number=number)
    assert [each.shape for each in op.repeat_kv_cache(2, 3)] == [(6, 2, 9, 64)] * 4
    for number, prompt in enumerate(prompts):
        expected = layer.expect(torch.cat([prompt.repeat_interleave(3, 0), token], 1))[0]
        assert_attention(layer.run(op, token, number=number)[0], expected[:, -1:])


def test_a_captured_token_continues_the_latest_prompt_of_its_size(op, random):
    layer = Layer(rotary=32)
    qkv = random(2, 10, layer.width)
    prompt_graph, token_graph = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    layer.run(op, qkv[:, :9])
    with torch.cuda.graph(token_graph):
        token = layer.run(op, qkv[:, 9:])[0]
    with torch.cuda.graph(prompt_graph):
        whole = layer.run(op, qkv)[0]

    later = random(2, 9, layer.width)
    layer.run(op, later)
    token_graph.replay()
    assert_attention(token, layer.expect(torch.cat([later, qkv[:, 9:]], 1))[0][:, 9:])

    qkv[:, 9:] = random(2, 1, layer.width)
    prompt_graph.replay()
    token_graph.replay()
    assert_attention(whole, layer.expect(qkv)[0])
    assert_attention(token, layer.expect(qkv)[0][:, 9:])


@only_float16
def test_a_graph_holds_its_cache_for_exactly_as_long_as_it_lives(op, random):
    layer = Layer()
    qkv = random(1, 101, layer.width)
    expected = layer.expect(qkv)[0][:, 100:]
    memory = StorageWeakRef(layer.run(op, qkv[:, :100])[1].untyped_storage())
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        token = layer.run(op, qkv[:, 100:])[0]
    op.release_workspace()
    assert not memory.expired()
    graph.replay()
    assert_attention(token, expected)

    del graph
    torch.cuda.synchronize()
    for _ in range(1000):  # The driver tells of the graph's end from another thread.
        op.release_workspace()
        if memory.expired():
            break
        time.sleep(0.01)
    assert memory.expired()


@only_float16
def test_attention_over_given_keys(op, random):
    query, key, value = random(2, 3, 9, 16), random(2, 3, 16, 9), random(2, 3, 9, 16)
    flat = [each.view(2, 9, 48) for each in (query, key, value)]
    rules = (3, 0.25, False, True, False, 1, True)
    context = op.softmax_context_int8(*flat[:2], UNUSED, UNUSED, flat[2], UNUSED, *rules)[0]
    assert_attention(context, softmax(query.double() @ key.double() / 4, True) @ value.double())


@pytest.mark.parametrize(
    ("layer", "batch", "mask", "message"),
    [
        (Layer(size=264), 1, 6, "head size is 264; it must be from 1 to 256"),
        (Layer(kv_heads=3), 1, 6, "num_kv is 3; give a divisor of the 4 heads"),
        (Layer(rotary=66), 1, 6, "rotary_dim is 66"),
        (Layer(), 2, 6, "does not continue the cached"),
        (Layer(size=32), 1, 6, "does not continue the cached"),
        (Layer(), 1, 5, r"attn_mask has the shape \[1, 5\]"),
    ],
)
def test_a_refused_token_leaves_the_cache_as_it_was(op, random, layer, batch, mask, message):
    qkv = random(1, 6, Layer().width)
    Layer().run(op, qkv[:, :5])
    with pytest.raises(ValueError, match=message):
        layer.run(op, random(batch, 1, layer.width), random(1, mask))
    assert_attention(Layer().run(op, qkv[:, 5:])[0], Layer().expect(qkv)[0][:, 5:])
