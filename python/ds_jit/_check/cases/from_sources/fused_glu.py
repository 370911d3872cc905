"""The cases of fused_glu."""

import torch
from torch.nn import functional

from ds_jit._check.case import Case, Op, Random, random_case
from ds_jit._check.comparison import assert_equal, assert_near
from ds_jit._check.formulas.inference import norm

_EPSILON = 1e-6


def _projections(op: Op, random: Random) -> None:
    x, weights = random(256), list(random(3, 40, 256) / 16)
    exact = [weight.double() @ x.double() for weight in weights]
    assert_near(torch.stack(op.grouped_linear(x, weights)), torch.stack(exact), 2)
    (gated,) = op.grouped_linear(x, weights[:2], glu_epilogue=True)
    assert_near(gated, functional.silu(exact[0]) * exact[1], 2)


def _gated_halves(op: Op, random: Random) -> None:
    x = random(3, 200)
    assert_near(op.silu_mul(x, 100), functional.silu(x[:, :100].double()) * x[:, 100:])


def _norms(op: Op, random: Random) -> None:
    (x, other, gated), gain = random(3, 4, 200), random(200)
    op.gated_norm(x, other, gain, gated, _EPSILON)
    assert_near(gated, norm(x, gain, None, _EPSILON) * functional.silu(other.double()), 3)
    total = x.double() + other
    assert_near(op.fused_add_norm(x, other, gain, _EPSILON), norm(total, gain, None, _EPSILON))
    assert_near(x, total)


def _attention(op: Op, random: Random) -> None:
    (q, y), (keys, values), last = random(2, 2, 4, 64), random(2, 2, 2, 48, 64), 40
    op.decode_attn(q, keys, values, torch.tensor([last], device=q.device), y, 4, 2, 64, 48)
    keys, values = (each[:, :, : last + 1].double() for each in (keys, values))
    scores = q.double().view(2, 2, 2, 64) @ keys.mT / 8
    assert_near(y, (scores.softmax(-1) @ values).view_as(y))


def _delta_gates(op: Op, random: Random) -> None:
    (a, b), (log_rate, bias) = random(2, 8, 4), random(2, 4).float()
    beta, log_decay = op.gdn_gates(a, b, log_rate, bias)
    assert_near(beta, b.double().sigmoid())
    assert_near(log_decay, -log_rate.exp() * functional.softplus(a.double() + bias))


def _delta_rule(op: Op, random: Random) -> None:
    (q, k, v, y), state = random(4, 2, 3, 64), random(2, 3, 64, 64).float()
    log_decay, beta = -random(2, 3).abs(), random(2, 3).sigmoid()
    query, key = (functional.normalize(each.double(), dim=-1)[..., None, :] for each in (q, k))
    decayed = state.double() * log_decay.double().exp()[..., None, None]
    expected = decayed + key.mT * (v[..., None, :] - key @ decayed) * beta[..., None, None]
    op.gdn_recurrent_step(q, k, v, log_decay, beta, state, y)
    assert_near(state, expected, 100)
    assert_near(y, (query @ expected / 8).squeeze(-2))


def _repeated_heads(op: Op, random: Random) -> None:
    both = random(2, 2, 3, 2, 16)
    assert_equal(torch.stack(op.repeat_qk(*both, 3)), both.repeat_interleave(3, -2))


def _greedy_step(op: Op, random: Random) -> None:
    logits = random(2, 1500)
    positions = torch.tensor([3, 5], device=logits.device)
    token, history = positions.new_zeros(2), positions.new_zeros(2, 8)
    mask, revealed = history.bool(), functional.one_hot(positions + 1, 8)
    op.decode_step_graph(logits, token, positions, mask, history)
    assert_equal(token, logits.argmax(-1))
    assert_equal(positions, revealed.argmax(-1))
    assert_equal(mask, revealed.bool())
    assert_equal(history, revealed * token[:, None])


def cases(device: str) -> list[Case]:
    layers = (_projections, _gated_halves, _norms, _attention)
    functions = (*layers, _delta_gates, _delta_rule, _repeated_heads, _greedy_step)
    return [random_case(function, device, torch.bfloat16) for function in functions]
