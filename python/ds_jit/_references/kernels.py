"""Checks the inference, quantization and token kernels, each through one of its callers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import ds_jit
from ds_jit._references import formulas
from ds_jit._references.formulas import assert_near

Random = Callable[..., Tensor]


def check(op: str, device: str, function: str, names: list[str]) -> None:
    dtype = getattr(torch, names[0]) if names else torch.float16
    random = partial(torch.randn, dtype=dtype, device=device)
    if names[1:] == ["int8"]:
        function = "matvec_int8"
    globals()[f"_{function}"](random)


def _inference() -> Any:
    return ds_jit.load("transformer_inference")


def _sum(random: Random) -> None:
    x, bias = random(2, 70, 264), random(264)
    assert_near(
        _inference().bias_gelu_fp32(x.clone(), bias), formulas.activate(x.double() + bias, 1)
    )


def _gate(random: Random) -> None:
    x = random(2, 70, 528)
    assert_near(_inference().gated_activation(x, None, 4), formulas.activate(x, 4))


def _normalize(random: Random) -> None:
    x, gamma, beta = random(2, 70, 1032), random(1032), random(1032)
    assert_near(_inference().layer_norm(x, gamma, beta, 1e-5), formulas.norm(x, gamma, beta, 1e-5))


def _matvec(random: Random, transposed: bool = False) -> None:
    x, weight = random(1, 3, 264), random(264, 264)
    product = _inference().vector_matmul_fp32(x, weight, False, None, False, transposed)
    assert_near(product, x.double() @ (weight.T if transposed else weight).double(), 2)


_matvec_transposed = partial(_matvec, transposed=True)


def _matvec_int8(random: Random) -> None:
    x, weight, scales = random(1, 3, 264), (9 * random(40, 264)).char(), random(40, 1).float()
    product = _inference().vector_matmul_fp32(x, weight, False, scales, True, True)
    assert_near(product, x.double() @ (weight.double() * scales).T, 2)


def _rotate(random: Random) -> None:
    x = random(2, 9, 64)
    turned, _ = _inference().apply_rotary_pos_emb(x.clone(), x.clone(), 32, 5, 1, True, 1e4)
    assert_near(turned, formulas.rotate(x, 32, True, 1e4, 5), 4)


def _softmax(random: Random) -> None:
    x = random(2, 3, 72, 72)
    rules = (None, None, True, False, False, 1, False, 1.0, 0, 1)
    assert_near(_inference().softmax_fp32(x.clone(), *rules), formulas.softmax(x, causal=True), 2)


def _decode(random: Random) -> None:
    qkv, op = random(2, 70, 3 * 64), _inference()
    rules = (None, 0, False, False, 1, 1, 8**-0.5, True, False, 1, True, 0, 1, None, 1e4)
    op.softmax_context_fp32(qkv[:, :-1], *rules)
    context, _, _ = op.softmax_context_fp32(qkv[:, -1:], *rules)
    op.reset_cache()
    query, keys, values = qkv.double().chunk(3, -1)
    assert_near(context, formulas.softmax(query[:, -1:] @ keys.mT / 8) @ values, 4)


def _quantize(random: Random, bits: int = 4, size: int = 262) -> None:
    x, op = random(70, size), ds_jit.load("quantizer")
    data, parameters = op.quantize(x, 70, bits, op.Asymmetric)
    exact, steps, centres = formulas.quantize(x, bits, asymmetric=True)
    codes = formulas.unpack(data, bits).double()
    torch.testing.assert_close(codes, exact.clamp(max=2 ** (bits - 1) - 1), rtol=0, atol=0.501)
    assert_near(op.dequantize(data, parameters, 70, bits, op.Asymmetric), codes * steps + centres)


_quantize_8 = _dequantize_8 = partial(_quantize, bits=8, size=264)
_quantize_4 = _dequantize_4 = partial(_quantize, bits=4, size=264)
_quantize_short = partial(_quantize, size=96)


def _reduce(random: Random) -> None:
    codes, op = (9 * random(2, 264)).char(), ds_jit.load("quantizer")
    steps = torch.ones(2, 1, device=codes.device)
    data, _ = op.quantized_reduction(codes.flatten(), steps, 2, 1, 8, op.Symmetric, 2)
    exact = formulas.quantize(codes.sum(0), 8, asymmetric=False)[0].clamp(max=127)
    torch.testing.assert_close(data.double(), exact, rtol=0, atol=0.501)


def _dequantize(random: Random) -> None:
    codes, scales = (9 * random(70, 262)).char(), random(70, 1)
    suffix = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}[scales.dtype]
    values = getattr(_inference(), f"dequantize_{suffix}")(codes, scales.float(), 70)
    assert_near(values, codes.double() * scales)


def _dequantize_unsigned(random: Random) -> None:
    codes, scales, lows = (9 * random(70, 264)).abs().byte(), random(70, 1).exp(), random(70, 1)
    op = ds_jit.load("quantizer")
    values = op.dequantize_int8_to_half_experimental(codes, scales, lows, 70, 264)
    assert_near(values, codes.double() / scales + lows, 2)


def _round_to_levels(random: Random) -> None:
    x = random(70, 264)
    exact, steps, _ = formulas.quantize(x, 4, asymmetric=False)
    levels = ds_jit.load("quantizer").ds_quantize_fp32(x, 70, 4) / steps
    torch.testing.assert_close(levels, levels.round(), rtol=0, atol=0.01)
    torch.testing.assert_close(levels, exact.clamp(max=7), rtol=0, atol=0.51)


def _encode_floats(random: Random, stochastic: bool = False) -> None:
    x = random(70, 264)
    data = ds_jit.load("fp_quantizer").quantize(x, 264, stochastic, 8, 3)
    step = 2**-3 if stochastic else 2**-4
    torch.testing.assert_close(formulas.decode_floats(data, 8, 3), x.double(), rtol=step, atol=1e-3)


_encode_floats_randomly = partial(_encode_floats, stochastic=True)


def _decode_floats(random: Random) -> None:
    x, op = random(70, 264), ds_jit.load("fp_quantizer")
    data = op.quantize(x, 264, False, 6, 2)
    op.dequantize(x, data, 264, 2, 3)
    assert_near(x, formulas.decode_floats(data, 6, 2))


def _decode_slices(random: Random) -> None:
    x, op = random(70, 264), ds_jit.load("fp_quantizer")
    data, chosen = op.quantize(x, 264, False, 8, 3), random(70).argsort()[:33].int()
    op.selective_dequantize(x[:33], data, chosen, 264, 3, 4)
    assert_near(x[:33], formulas.decode_floats(data, 8, 3)[chosen])


def _copy(random: Random) -> None:
    masks = random(2, 1, 70, 70)
    assert_near(ds_jit.load("random_ltd").mask_gather_gpt(masks, 33), masks[..., :33, :33], 0)


def _sort_tokens(random: Random) -> None:
    indices = random(1, 3, 700).argsort()[..., :300].int()
    expected = indices.sort().values
    torch.testing.assert_close(ds_jit.load("random_ltd").token_sort_(indices, 700), expected)


def _move_tokens(random: Random) -> None:
    x, indices = random(1, 70, 264), random(1, 70).argsort()[:, :33].int()
    assert_near(ds_jit.load("random_ltd").token_gather(x, indices, True), x[:, indices[0]], 0)


def _gather_masks(random: Random) -> None:
    masks, kept = random(1, 1, 70, 70), random(70).argsort()[:33].int()
    gathered = ds_jit.load("random_ltd").mask_gather_bert(masks, kept[None, None])
    assert_near(gathered[0], masks[:, :, kept][..., kept], 0)
