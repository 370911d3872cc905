"""The cases of transformer_inference and spatial_inference.

A function's dtype suffix matters only for `dequantize`. The others go by their tensors.
"""

from functools import partial

import torch

from ds_jit._check.case import FLOAT_TYPES, Case, Cases, Op, Random, random_case
from ds_jit._check.comparison import assert_equal, assert_near, assert_updated
from ds_jit._check.formulas import inference as formulas

_TANH_GELU, _GATED_SILU = 1, 4
_SUFFIXES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}


def _bias_gelu(op: Op, random: Random) -> None:
    x, bias = random(2, 70, 264), random(264)
    actual = op.bias_gelu_fp32(x.clone(), bias)
    assert_updated(actual, x, formulas.activate(x.double() + bias, _TANH_GELU))


def _gated_activation(op: Op, random: Random) -> None:
    x = random(2, 70, 528)
    assert_near(op.gated_activation(x, None, _GATED_SILU), formulas.activate(x, _GATED_SILU))


def _layer_norm(op: Op, random: Random) -> None:
    x, gamma, beta = random(2, 70, 1032), random(1032), random(1032)
    assert_near(op.layer_norm(x, gamma, beta, 1e-5), formulas.norm(x, gamma, beta, 1e-5))


def _product(op: Op, random: Random, transposed: bool) -> None:
    x, weight = random(1, 3, 264), random(264, 264)  # More than four rows would go to cuBLAS.
    product = op.vector_matmul_fp32(x, weight, False, None, False, transposed)
    assert_near(product, x.double() @ (weight.T if transposed else weight).double(), 2)


def _int8_product(op: Op, random: Random) -> None:
    x, weight, scales = random(1, 3, 264), (9 * random(40, 264)).char(), random(40, 1).float()
    product = op.vector_matmul_fp32(x, weight, False, scales, True, True)
    assert_near(product, x.double() @ (weight.double() * scales).T, 2)


def _dequantize(op: Op, random: Random, inputs: int) -> None:
    codes, scales = (9 * random(70, inputs)).char(), random(70, 1)
    values = getattr(op, f"dequantize_{_SUFFIXES[scales.dtype]}")(codes, scales.float(), 70)
    assert_near(values, codes.double() * scales)


def _rotary_embedding(op: Op, random: Random) -> None:
    both = random(2, 2, 9, 64)
    rotated = op.apply_rotary_pos_emb(both[0].clone(), both[1].clone(), 32, 5, 1, True, 1e4)
    for actual, x in zip(rotated, both, strict=True):
        expected = formulas.rotate(x, 32, True, 1e4, 5)
        assert_updated(actual, x, expected, partial(assert_near, roundings=4))


def _softmax(op: Op, random: Random) -> None:
    x = random(2, 3, 72, 72)
    actual = op.softmax_fp32(x.clone(), None, None, True, False, False, 1, False, 1.0, 0, 1)
    assert_updated(actual, x, formulas.softmax(x, causal=True), partial(assert_near, roundings=2))


def _token_after_a_prompt(op: Op, random: Random) -> None:
    qkv = random(2, 70, 3 * 64)
    rules = (None, 0, False, False, 1, 1, 8**-0.5, True, False, 1, True, 0, 1, None, 1e4)
    try:
        op.softmax_context_fp32(qkv[:, :-1], *rules)
        context, _, _ = op.softmax_context_fp32(qkv[:, -1:], *rules)
    finally:
        op.reset_cache()
    query, keys, values = qkv.double().chunk(3, -1)
    assert_near(context, formulas.softmax(query[:, -1:] @ keys.mT / 8) @ values, 4)


def _split_into_heads(op: Op, random: Random) -> None:
    qkv = random(3, 2, 19, 3 * 40)
    for actual, x in zip(op.pad_transform_fp16(*qkv, 3, False), qkv, strict=True):
        assert_equal(actual, x.unflatten(-1, (3, 40)).transpose(1, 2))


def _transformer_cases(device: str) -> list[Case]:
    # In float16, rows of whole 16-byte packets have a dequantizer of their own.
    cases = [
        random_case(_dequantize, device, torch.float16, inputs=264),
        random_case(_split_into_heads, device, torch.float16),
    ]
    for dtype in FLOAT_TYPES:
        cases += [
            random_case(_bias_gelu, device, dtype),
            random_case(_gated_activation, device, dtype),
            random_case(_layer_norm, device, dtype),
            random_case(_product, device, dtype, transposed=False),
            random_case(_product, device, dtype, transposed=True),
            random_case(_int8_product, device, dtype),
            random_case(_dequantize, device, dtype, inputs=262),
            random_case(_rotary_embedding, device, dtype),
            random_case(_softmax, device, dtype),
            random_case(_token_after_a_prompt, device, dtype),
        ]
    return cases


def _channel_biases(op: Op, random: Random) -> None:
    x, other = (random(2, 9, 7, 320).permute(0, 3, 1, 2) for _ in range(2))
    bias, other_bias = random(320), random(320)
    expected = x.double() + other + (bias.double() + other_bias)[:, None, None]
    assert_near(op.nhwc_bias_add_bias_add(x, bias, other, other_bias), expected)


def _spatial_cases(device: str) -> list[Case]:
    return [random_case(_channel_biases, device, dtype) for dtype in FLOAT_TYPES]


CASES: dict[str, Cases] = {
    "transformer_inference": _transformer_cases,
    "spatial_inference": _spatial_cases,
}
