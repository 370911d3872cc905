"""DeepSpeed's Lion, Adagrad and Lamb ops and Adam's rollback, against float64."""

import math

import pytest
import torch

import ds_jit
import test_adam
from plain_optimizers import Lamb, Lion
from test_adam import BF16, F16, F32, PAIRS, SIZES, assert_rounded_from, state
from test_adam_errors import BAD, assert_refused

LION = {"lr": 0.01, "betas": (0.9, 0.99), "weight_decay": 0.1}
ADAGRAD = {"lr": 0.01, "eps": 1e-8, "weight_decay": 0.1}
LAMB = {"lr": 0.01, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0.1}
OFFSETS = [(1, 1, 1, 1), (1, 0, 0, 0), (0, 2, 0, 0), (0, 0, 3, 0), (0, 0, 0, 7), (4, 4, 4, 4)]


def fused_lion(rows, lr=0.01):
    lists = [[row[column] for row in rows] for column in range(3)]
    ds_jit.load("fused_lion").multi_tensor_lion(0, None, lists, lr, 0.9, 0.99, 1, 0.1)


def cpu_lion(rows, lr=0.01, function="lion_update", extra=()):
    op = ds_jit.load("cpu_lion")
    op.create_lion(3, lr, 0.9, 0.99, 0.1, False)
    for g, p, m, _ in rows:
        assert getattr(op, function)(3, 1, lr, 0.9, 0.99, 0.1, p, g, m, *extra) == 0
    op.destroy_lion(3)


def cpu_adagrad(rows, lr=0.01, function="adagrad_update", extra=()):
    op = ds_jit.load("cpu_adagrad")
    op.create_adagrad(3, lr, 1e-8, 0.1, False)
    for g, p, _, v in rows:
        assert getattr(op, function)(3, 1, lr, 1e-8, 0.1, p, g, v, *extra) == 0
    op.destroy_adagrad(3)


def lamb(rows, lr=0.01, copy=None, scale=1, limits=(10, 0.01), mode=1, correct=True):
    step = ds_jit.load("fused_lamb").lamb
    copy = torch.tensor([]) if copy is None else copy
    rest = (lr, 0.9, 0.999, *limits, 1e-8 if mode else 1e-3, scale, 3, mode, correct, 0.1)
    return [step(p, copy, m, v, g, *rest) for g, p, m, v in rows]


def exact_step(kind, row, settings, more_state=None):
    """The row after a step in float64, and the reference's state."""
    g, p, m, v = (tensor.double() for tensor in row)
    p.grad = g
    optimizer = kind([p], **settings)
    names = {"exp_avg": m, "exp_avg_sq": v, "sum": v, "step": torch.tensor(2.0)}
    optimizer.state[p] = names | (more_state or {})
    optimizer.step()
    return [g, p, m, v], optimizer.state[p]


def check(apply, kind, settings, rows):
    """Also that nothing else changes: not the gradient, nor the memory around each view."""
    originals = [[tensor.clone() for tensor in row] for row in rows]
    wholes = [tensor._base if tensor._is_view() else tensor for row in rows for tensor in row]
    before = [whole.clone() for whole in wholes]
    returned = apply(rows)
    for number, (row, original) in enumerate(zip(rows, originals, strict=True)):
        stored = {"stored": [moment.double() for moment in row[2:]]}
        exact, reference = exact_step(kind, original, settings, stored)
        if kind is Lion:  # Where the blend is all but zero, either sign is right.
            blend = 0.9 * original[2].double() + 0.1 * original[0].double()
            exact[1] = torch.where(blend.abs() < 1e-7, row[1].double(), exact[1])
        if kind is Lamb:
            assert returned[number].device == row[1].device
            assert returned[number].item() == pytest.approx(reference["trust"], 2e-6, nan_ok=True)
        for actual, wanted, old in zip(row[1:], exact[1:], original[1:], strict=True):
            assert_rounded_from(actual, wanted)
            actual.copy_(old)
    for whole, old in zip(wholes, before, strict=True):
        torch.testing.assert_close(whole, old, rtol=0, atol=0, equal_nan=True)


def awkward_rows(weight, moment, device="cpu"):
    """Every edge, unaligned views, channels-last, and infinities and NaNs in each column."""
    rows = [state(size, weight, moment, device) for size in SIZES]
    rows += [state(5001, weight, moment, device, offsets) for offsets in OFFSETS]
    images = (tensor.view(2, 3, 4, 5) for tensor in state(120, weight, moment, device))
    rows.append([image.contiguous(memory_format=torch.channels_last) for image in images])
    special = torch.tensor([math.inf, -math.inf, math.nan, 0.0, -0.0])
    for column in range(4):
        rows.append(state(100, weight, moment, device))
        rows[-1][column][3:8] = rows[-1][column][-5:] = special.abs() if column == 3 else special
    return rows


@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
def test_fused_lion(device, dtype):
    check(fused_lion, Lion, LION, awkward_rows(dtype, dtype, device))


@pytest.mark.parametrize(("weight", "moment"), PAIRS, ids=str)
def test_cpu_lion(weight, moment):
    check(cpu_lion, Lion, LION, awkward_rows(weight, moment))


@pytest.mark.parametrize(("weight", "moment"), PAIRS, ids=str)
def test_cpu_adagrad(weight, moment):
    check(cpu_adagrad, torch.optim.Adagrad, ADAGRAD, awkward_rows(weight, moment))


@pytest.mark.parametrize(("gradient", "rest"), PAIRS, ids=str)
def test_fused_lamb(device, gradient, rest):
    rows = [[row[0].to(gradient), *row[1:]] for row in awkward_rows(rest, rest, device)]
    check(lamb, Lamb, LAMB, rows)


def test_lion_s_steps_are_exactly_lr_or_nothing(device):
    g = torch.randn(4096, device=device)
    g[::7] = 0
    p, m = torch.zeros(2, 4096, device=device)
    fused_lion([(g, p, m)], lr=0.25)
    assert torch.equal(p, -0.25 * g.sign())


def test_lion_on_thousands_of_tensors_with_empty_ones_anywhere(device):
    sizes = torch.randint(0, 300, (2000,)).tolist()
    sizes[0] = sizes[88] = sizes[89] = sizes[-1] = 0
    check(fused_lion, Lion, LION, [state(size, device=device) for size in sizes])


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({"mode": 0}, {"eps_inside_sqrt": True, "eps": 1e-3}),
        ({"correct": False}, {"bias_correction": False}),
        ({"limits": (0.05, 0.01)}, {"max_coeff": 0.05}),
        ({"limits": (9, 8)}, {"min_coeff": 8, "max_coeff": 9}),
    ],
    ids=str,
)
def test_lamb_s_other_settings(device, options, settings):
    rows = [state(3000, device=device), state(50, device=device)]
    rows[1][1].zero_()  # Without a norm, the trust is 1 whatever the limits.
    check(lambda rows: lamb(rows, **options), Lamb, LAMB | settings, rows)


@pytest.mark.parametrize("narrow", [F16, BF16], ids=str)
def test_lamb_unscales_and_writes_its_copy(device, narrow):
    for size in SIZES:
        g, p, m, v = state(size, device=device)
        g, copy = g.to(narrow), torch.full((size + 1,), math.nan, dtype=narrow, device=device)[1:]
        exact, _ = exact_step(Lamb, [g.double() / 8, p, m, v], LAMB)
        lamb([(g, p, m, v)], copy=copy, scale=8)
        assert_rounded_from(p, exact[1])
        assert torch.equal(copy, p.to(narrow))


def test_lamb_on_a_long_tensor_is_right_and_repeatable(device):
    row = state(2 * 4096 * 2048 + 77, device=device)  # A share is then several tiles.
    twin = [tensor.clone() for tensor in row]
    exact, _ = exact_step(Lamb, row, LAMB)
    lamb([row, twin])
    assert_rounded_from(row[1], exact[1])
    assert torch.equal(row[1], twin[1])


@pytest.mark.parametrize(
    ("apply", "kind", "settings", "device"),
    [
        (fused_lion, Lion, LION, "cpu"),
        pytest.param(fused_lion, Lion, LION, "cuda", marks=pytest.mark.gpu),
        (cpu_lion, Lion, LION, "cpu"),
        (cpu_adagrad, torch.optim.Adagrad, ADAGRAD, "cpu"),
    ],
    ids=["fused_lion on cpu", "fused_lion on cuda", "cpu_lion", "cpu_adagrad"],
)
def test_many_steps_follow_float64(device, apply, kind, settings):
    g, p, *_ = row = torch.zeros(4, 3000, device=device)
    exact = p.normal_().double()
    optimizer = kind([exact], **settings)
    for _ in range(200):
        exact.grad = g.normal_().double()
        optimizer.step()
        apply([row])
    # A sign that hung on the last bit may have gone the other way.
    assert ((p - exact).abs() > 2e-5).sum() <= (kind is Lion)


@pytest.mark.parametrize("options", [{}, {"adamw": False}, {"correct": False}], ids=str)
def test_rollback_undoes_a_step(options):
    rows = [state(size) for size in SIZES]
    for row in rows:
        row[2][::3] = row[3][::3] = 0  # Rounding must not take these below zero.
    before = [[tensor.clone() for tensor in row] for row in rows]
    test_adam.cpu(rows, 30, **options)
    assert not torch.equal(rows[-1][1], before[-1][1])
    test_adam.cpu(rows, 30, function="adam_rollback", **options)
    torch.testing.assert_close(rows, before, rtol=1e-5, atol=1e-5)
    assert all(row[3].ge(0).all() for row in rows)


def test_rollback_refuses_what_it_cannot_undo():
    options = {"function": "adam_rollback"}
    row = state(4, BF16, BF16)
    assert_refused(test_adam.cpu, [row], row, TypeError, "rollback takes float32", **options)
    row = state(4)
    assert_refused(test_adam.cpu, [row], row, ValueError, "checkpoint", beta1=0, **options)


@pytest.mark.parametrize(
    ("apply", "function"),
    [
        (test_adam.cpu, "adam_update_copy"),
        (cpu_lion, "lion_update_copy"),
        (cpu_adagrad, "adagrad_update_copy"),
    ],
)
def test_the_older_forms_also_send_a_half_copy(device, apply, function):
    row = state(5000)
    twin = [tensor.clone() for tensor in row]
    copy = torch.zeros(50, 100, dtype=F16, device=device, requires_grad=True)
    options = {"function": function}
    assert_refused(apply, [row], row, ValueError, "device_params", extra=[copy[1:]], **options)
    apply([row], extra=[copy], **options)
    apply([twin])
    assert torch.equal(row[1], twin[1])
    assert torch.equal(copy.cpu().flatten(), row[1].half())


@pytest.mark.parametrize("kind", ["dtype", "length", "strided", "meta", "sparse", "none"])
@pytest.mark.parametrize("apply", [fused_lion, cpu_lion, cpu_adagrad, lamb])
def test_a_bad_tensor_or_setting_changes_nothing(apply, kind):
    spoil, error, phrase = BAD[kind]
    g, p, m, v = row = state(12)
    assert_refused(apply, [(g, p, spoil(m), spoil(v))], row, error, phrase)
    assert_refused(apply, [row], row, ValueError, "lr is nan", lr=math.nan)


@pytest.mark.gpu
@pytest.mark.xdist_group("huge")
@pytest.mark.parametrize("rule", ["lion", "lamb"])
def test_more_than_2_to_the_31_elements(rule):
    """The tensors repeat a short pattern, so its step is the reference for every element."""
    period, repeats = 4099, 2**31 // 4099 + 2
    pattern = [tensor.abs() for tensor in state(period, BF16, BF16, "cuda")]
    row = [tensor.repeat(repeats) for tensor in pattern]
    fused_lion([row], lr=0.25) if rule == "lion" else lamb([row], lr=0.25)
    stored = {"stored": [moment[:period].double() for moment in row[2:]]}
    kind, settings = (Lion, LION) if rule == "lion" else (Lamb, LAMB)
    exact, _ = exact_step(kind, pattern, settings | {"lr": 0.25}, stored)
    for actual, wanted in zip(row[1:], exact[1:], strict=True):
        assert_rounded_from(actual[:period], wanted)
        assert (actual.view(repeats, period) == actual[:period]).all()
    del row, actual
    torch.cuda.empty_cache()
