"""The cases of ragged_ops, which has no kernels."""

import torch

from ds_jit._check.case import Case, Op, Random, random_case
from ds_jit._check.comparison import assert_equal


def _host_buffer(op: Op, random: Random) -> None:
    x = random(5, 33)
    assert_equal(op.allocate_fast_host_buffer(x).copy_(x), x.cpu())


def _view_on_a_buffer(op: Op, random: Random) -> None:
    buffer = random(100)
    view = op.allocate_view_on(random(6, 4).t(), buffer, 16 * buffer.itemsize)
    assert_equal(view, buffer.neg_()[16:40].view(6, 4).t())


def _view_of_a_shape(op: Op, random: Random) -> None:
    buffer = random(100)
    view = op.allocate_view_like((4, 3), (6, 1), random(1), buffer, 16 * buffer.itemsize)
    assert_equal(view, buffer.neg_()[16:40].view(4, 6)[:, :3])


def cases(device: str) -> list[Case]:
    functions = (_host_buffer, _view_on_a_buffer, _view_of_a_shape)
    return [random_case(function, device, torch.float16) for function in functions]
