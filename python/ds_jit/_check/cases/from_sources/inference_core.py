"""The cases of inference_core_ops."""

from dataclasses import replace

import torch
from torch.nn import functional

from ds_jit._check.case import Case, Op, Random, random_case
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas.from_sources import random_fp6
from ds_jit._check.formulas.inference import norm

_ROWS, _WIDTH, _EPSILON = 5, 264, 1e-5
_SILU, _GATED_SILU = 2, 5  # DeepSpeed's numbers for them.
_ROUNDINGS = 4  # The norms compute in the tensors' dtype.


def _bias_activation(op: Op, random: Random) -> None:
    x, bias = random(_ROWS, _WIDTH), random(_WIDTH)
    expected = functional.silu(x.double() + bias)
    op.bias_activation(x, bias, _SILU)
    assert_near(x, expected)


def _gated_activation(op: Op, random: Random) -> None:
    x, bias, y = random(_ROWS, 2 * _WIDTH), random(2 * _WIDTH), random(_ROWS, _WIDTH)
    op.gated_activation(y, x, bias, _GATED_SILU)
    pairs = x.double() + bias
    assert_near(y, functional.silu(pairs[:, ::2]) * pairs[:, 1::2])


def _layer_norms(op: Op, random: Random) -> None:
    (x, residual, plain, post, pre, total), affine = random(6, _ROWS, _WIDTH), random(2, _WIDTH)
    op.layer_norm(plain, x, *affine, _EPSILON)
    op.post_layer_norm(post, x, residual, *affine, _EPSILON)
    op.pre_layer_norm(total, pre, x, residual, *affine, _EPSILON)
    assert_near(plain, norm(x, affine[0], affine[1], _EPSILON), _ROUNDINGS)
    assert_near(total, x.double() + residual)
    for normed in (post, pre):
        assert_near(normed, norm(total, affine[0], affine[1], _EPSILON), _ROUNDINGS)


def _rms_norms(op: Op, random: Random) -> None:
    (x, residual, plain, pre, total), gain = random(5, _ROWS, _WIDTH), random(_WIDTH)
    op.rms_norm(plain, x, gain, _EPSILON)
    op.rms_pre_norm(pre, total, x, residual, gain, _EPSILON)
    assert_near(plain, norm(x, gain, None, _EPSILON), _ROUNDINGS)
    assert_near(total, x.double() + residual)
    assert_near(pre, norm(total, gain, None, _EPSILON), _ROUNDINGS)


def _linear(op: Op, random: Random) -> None:
    x, weight, y = random(_ROWS, _WIDTH), random(24, _WIDTH), random(_ROWS, 24)
    op.create_handle()
    op.blas_linear(y, x, weight)
    assert_near(y, x.double() @ weight.double().t(), 2)


def _batched_product(op: Op, random: Random) -> None:
    x, weight, y = random(3, 2, 3, 16, 16)  # It takes only square weights.
    op.blas_4d_matmul(y, x, weight)
    assert_near(y, x.double() @ weight.double().mT, 2)


def _fp6_linear(op: Op, random: Random) -> None:
    outputs, inputs, splits = 256, 512, 2
    x, y, scales = random(_ROWS, inputs), random(_ROWS, outputs), (1 + random(outputs).abs()) / 64
    weight = random_fp6(outputs, inputs)
    packed = [each.to(x.device) for each in op.preprocess_weight(weight)]
    workspace = random(splits, outputs, _ROWS).float()
    op.cuda_wf6af16_linear(y, x, *packed, scales, workspace, outputs, _ROWS, inputs, splits)
    assert_near(y, x.double() @ weight.to(x.device).double().t() * scales, _ROUNDINGS)


def cases(device: str) -> list[Case]:
    anywhere = (_bias_activation, _gated_activation, _layer_norms, _rms_norms)
    return [
        *(random_case(f, device, torch.float16) for f in (*anywhere, _linear, _batched_product)),
        replace(random_case(_fp6_linear, device, torch.float16), least_architecture=80),
    ]
