"""The inference ops against DeepSpeed's own builds of them."""

import pytest
import torch

import ds_jit
from ds_jit._check.comparison import assert_near
from gpu_data import DTYPES, UNUSED, ForDtype, Random, peer
from test_inference_attention import Layer

pytestmark = [pytest.mark.gpu, pytest.mark.xdist_group("inference peer")]

HIDDEN = 512


def calls(random, tokens):
    """Each function's name, and its arguments."""
    x, y, z = random(3, 2, tokens, HIDDEN)
    a, b, c = random(3, HIDDEN)
    square, wide, tall = (random(*s, scale=0.04) for s in [(512, 512), (512, 1536), (1536, 512)])
    bias, no = random(3 * HIDDEN), UNUSED
    scores, mask, alibi = random(2, 4, tokens, 40), random(2, 1, tokens, 40), random(8, 1, 40)
    yield from [(name, (x, a)) for name in ("bias_add", "bias_gelu", "bias_relu")]
    yield from [("gated_activation", (x, a, kind)) for kind in (3, 4)]
    yield "layer_norm", (x, a, b, 1e-5)
    yield "_layer_norm_residual", (x, c, y, a, b, 1e-5)
    yield "layer_norm_residual_store_pre_ln_res", (x, c, y, a, b, 1e-5)
    yield "rms_norm", (x, a, 1e-5)
    yield "pre_rms_norm", (x, y, a, 1e-5)
    yield "_vector_add", (x, y, 0.5)
    yield "moe_res_matmul", (x, random(2, HIDDEN), y)
    for flags in [(2, True, True, True), (1, True, True, False), (2, False, True, True)]:
        yield "residual_add_bias", (x, y, z, a, b, *flags)
    yield "softmax", (scores, mask, alibi, tokens > 1, False, False, 1, False, 0.5, 0, 1)
    yield "einsum_sec_sm_ecm", (random(16, 4, 8), random(16, HIDDEN))
    yield "apply_rotary_pos_emb", (random(1, 9, 64), random(1, 9, 64), 64, 3, 1, True, 1e4)
    yield "fused_gemm_gelu", (x, wide, no, bias, tall, no, False, False)
    for up, down, transposed in [(wide, tall, False), (tall, wide, True)]:
        yield "vector_matmul", (x, up, False, no, False, transposed)
        yield "linear_layer", (x, up, bias, True, False, 8, transposed, 1e4)
        yield "qkv_gemm", (x, up, no, bias, a, b, 1e-5, True, False, transposed)
        yield "rms_qkv_gemm", (x, up, no, a, 1e-5, False, transposed)
        for after, kind in [(True, 1), (False, 2)]:
            rest = (1e-5, True, after, no, no, False, kind, transposed)
            yield "mlp_gemm", (x, y, c, up, down, bias, a, b, *rest)
    gated = random(HIDDEN, 2 * HIDDEN, scale=0.04)
    yield "rms_mlp_gemm", (x, y, gated, square, a, 1e-5, no, no, False, 4, False)
    yield "linear_layer", (x, wide, bias, True, True, 8, False, 1e4)

    if random.dtype == torch.float16:  # DeepSpeed's build of the others is empty or misreads.
        codes, scales = (30 * random(3 * HIDDEN, HIDDEN)).char(), random(4, 1, scale=1e-3).float()
        yield "dequantize", (codes, scales, 4)
        yield "vector_matmul", (x, codes, False, scales, True, False)
        yield "qkv_gemm", (x, codes, scales, bias, a, b, 1e-5, True, True, False)
        yield "pad_transform", (*random(3, 2, 32, 320), 8, True)
        yield "add_padding", tuple(random(3, 2, 8, 32, 40))
        rules = (8, 0.125, False, True, False, 1, True)
        query, key, value = random(3, 2, 16, HIDDEN)
        yield "softmax_context_int8", (query, key, no, no, value, no, *rules)


def results(function, arguments):
    copies = [each.clone() if torch.is_tensor(each) else each for each in arguments]
    returned = function(*copies)
    return [each.clone() for each in ([returned] if torch.is_tensor(returned) else returned)]


def assert_alike(ours, theirs, what):
    for mine, other in zip(ours, theirs, strict=True):
        try:
            assert_near(mine, other, 12000 if mine.dtype == torch.float32 else 16)
        except AssertionError as error:
            raise AssertionError(f"{what}: {error}") from None


@pytest.fixture(params=DTYPES, ids=str)
def ops(request):
    names = ds_jit.load("transformer_inference"), peer("transformer_inference")
    ours, theirs = (ForDtype(op, request.param) for op in names)
    theirs.allocate_workspace(HIDDEN, 8, 32, 2, 2, 1, False, 0, 256, 1)
    yield ours, theirs, Random(request.param)
    ours.release_workspace()


def test_it_has_every_function():
    for name in ("transformer_inference", "spatial_inference"):
        functions = {each for each in dir(peer(name)) if not each.startswith("__")}
        assert functions <= set(dir(ds_jit.load(name)))


@pytest.mark.parametrize("tokens", [1, 40])
def test_each_function(ops, tokens):
    ours, theirs, random = ops
    for name, arguments in calls(random, tokens):
        if name == "apply_rotary_pos_emb" and random.dtype == torch.bfloat16:
            continue  # DeepSpeed reads it as float16.
        both = [results(getattr(op, name), arguments) for op in (ours, theirs)]
        assert_alike(*both, name)


@pytest.mark.parametrize("layer", [Layer(8, 8), Layer(8, 2, rotary=64), Layer(8, 8, rotary=32)])
def test_attention_over_the_cache(ops, layer):
    *both, random = ops
    qkv, mask = random(2, 24, layer.width), random(2, 1, 1, 24)
    for start, end in [(0, 21), (21, 22), (22, 23), (23, 24)]:
        piece, seen = qkv[:, start:end].contiguous(), mask[..., :end].contiguous()
        contexts = [[layer.run(op, piece, seen, number=1)[0].clone()] for op in both]
        assert_alike(*contexts, f"tokens from {start}")


def test_spatial_bias_adds():
    random = Random(torch.float16)
    x, other = (random(2, 320, 16, 16).contiguous(memory_format=torch.channels_last) for _ in "xy")
    arguments = (x, random(320), other, random(320))
    for count, name in enumerate(["add", "add_add", "add_bias_add"], 2):
        ops = ds_jit.load("spatial_inference"), peer("spatial_inference")
        both = [results(getattr(op, f"nhwc_bias_{name}"), arguments[:count]) for op in ops]
        assert_alike(*both, name)
