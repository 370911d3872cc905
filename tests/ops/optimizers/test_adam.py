"""Both Adam ops, element by element, against float64."""

import math
import sys
from pathlib import Path

import pytest
import torch

import ds_jit
from ds_jit._check.formulas.optimizers import adam
from support import CHECKOUT, older_releases, run

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
PAIRS = [(F32, F32), (F16, F32), (F16, F16), (BF16, F32), (BF16, BF16)]
HYPER = {"lr": 0.01, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.1}

# Around each vector width, the tile, and the point where threads take over.
EDGES = [4, 8, 16, 32, 64, 2048, 4096, 65536]
SIZES = [0, 1, 2, *(edge + offset for edge in EDGES for offset in (-1, 0, 1)), 200_003]


def state(size, weight=F32, moment=F32, device="cpu", offsets=(0, 0, 0, 0)):
    """Gradient, weight and both moments: views into the middle of larger tensors."""
    tensors = []
    for index, (dtype, offset) in enumerate(
        zip([weight, weight, moment, moment], offsets, strict=True)
    ):
        values = torch.randn(size + 32)
        values = values.square() + 1e-3 if index == 3 else values
        tensors.append(values.to(device, dtype)[16 + offset :][:size])
    return tensors


def reference(tensors, step, adamw=True, correct=True, scale=1.0, **changes):
    lr, beta1, beta2, eps, decay = (HYPER | changes).values()
    scaled = [tensors[0].double() * scale, *tensors[1:]]
    return adam(
        scaled, step, lr, (beta1, beta2), eps, decay, decoupled=adamw, bias_correction=correct
    )


def assert_rounded_from(actual, exact):
    """Float32 arithmetic, then one rounding to nearest: half a unit in the last place."""
    half_ulp = torch.finfo(actual.dtype).eps / 2
    torch.testing.assert_close(
        actual.double(), exact, rtol=half_ulp + 5e-7, atol=5e-7, equal_nan=True
    )


def fused(rows, step=1, adamw=True, correct=True, **changes):
    lr, beta1, beta2, eps, decay = (HYPER | changes).values()
    lists = [[row[column] for row in rows] for column in range(4)]
    ds_jit.load("fused_adam").multi_tensor_adam(
        2048 * 32, None, lists, lr, beta1, beta2, eps, step, int(adamw), int(correct), decay
    )


def cpu(rows, step=1, adamw=True, correct=True, function="adam_update", extra=(), **changes):
    op = ds_jit.load("cpu_adam")
    hyper = list((HYPER | changes).values())
    op.create_adam(7, *hyper, adamw, False)
    for g, p, m, v in rows:
        assert getattr(op, function)(7, step, *hyper, correct, p, g, m, v, *extra) == 0
    op.destroy_adam(7)


def check_step(apply, rows, step=3, **options):
    """Also that nothing else changes: not the gradient, nor the memory around each view."""
    expected = [reference(row, step, **options) for row in rows]
    wholes = [tensor._base if tensor._is_view() else tensor for row in rows for tensor in row]
    before = [whole.clone() for whole in wholes]
    originals = [[tensor.clone() for tensor in row] for row in rows]
    apply(rows, step, **options)
    for row, exact, original in zip(rows, expected, originals, strict=True):
        for actual, wanted, old in zip(row[1:], exact, original[1:], strict=True):
            assert_rounded_from(actual, wanted)
            actual.copy_(old)
    for whole, old in zip(wholes, before, strict=True):
        torch.testing.assert_close(whole, old, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("adamw", [True, False])
@pytest.mark.parametrize(("weight", "moment"), PAIRS, ids=str)
def test_cpu_adam_at_every_edge(weight, moment, adamw):
    check_step(cpu, [state(size, weight, moment) for size in SIZES], adamw=adamw)


@pytest.mark.parametrize("adamw", [True, False])
@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
def test_fused_adam_at_every_edge(device, dtype, adamw):
    check_step(fused, [state(size, dtype, dtype, device) for size in SIZES], adamw=adamw)


@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
def test_unaligned_views(device, dtype):
    offsets = [(1, 1, 1, 1), (1, 0, 0, 0), (0, 2, 0, 0), (0, 0, 3, 0), (0, 0, 0, 7), (4, 4, 4, 4)]
    rows = [state(size, dtype, dtype, device, each) for each in offsets for size in (5, 2048, 5001)]
    check_step(fused, rows)


@pytest.mark.parametrize(("weight", "moment"), PAIRS, ids=str)
def test_infinities_and_nans_spread_as_in_float64(device, weight, moment):
    special = torch.tensor([math.inf, -math.inf, math.nan, 0.0, -0.0])
    rows = [state(100, weight, weight if device == "cuda" else moment, device) for _ in range(4)]
    for column, row in enumerate(rows):
        row[column][3:8] = row[column][-5:] = special.abs() if column == 3 else special
        row[column][9:10].view(torch.uint8).fill_(255)  # The NaN that rounding could carry out of.
    check_step(fused, rows)


def test_thousands_of_tensors_with_empty_ones_anywhere(device):
    sizes = torch.randint(0, 300, (2000,)).tolist()
    sizes[0] = sizes[89] = sizes[90] = sizes[-1] = 0
    check_step(fused, [state(size, device=device) for size in sizes])
    fused([])
    fused([state(0, device=device)])


@pytest.mark.parametrize(
    "options", [{"correct": False}, {"weight_decay": 0}, {"beta1": 0, "eps": 0.1}]
)
def test_other_settings(device, options):
    check_step(fused, [state(3000, device=device)], **options)
    check_step(cpu, [state(3000)], **options)


def test_channels_last(device):
    row = [tensor.view(2, 3, 4, 5) for tensor in state(120, device=device)]
    check_step(fused, [[tensor.contiguous(memory_format=torch.channels_last) for tensor in row]])


def test_many_steps_follow_torch(device):
    g, p, m, v = (torch.randn(5000, device=device), *torch.zeros(3, 5000, device=device))
    theirs = p.double().requires_grad_()
    optimizer = torch.optim.AdamW([theirs], lr=0.01, weight_decay=0.1)
    for step in range(1, 201):
        theirs.grad = g.normal_().double()
        optimizer.step()
        fused([(g, p, m, v)], step)
    torch.testing.assert_close(p.double(), theirs.detach(), rtol=0, atol=5e-6)


def test_scaled_gradients_and_the_bf16_copy():
    for size in SIZES:
        row, copy = state(size), torch.full((size,), math.nan, dtype=BF16)
        twin, expected = [tensor.clone() for tensor in row], reference(row, 2, scale=0.3)
        cpu([row], 2, function="adam_update_scaled_copy", extra=(0.3, copy))
        cpu([twin], 2, function="adam_update_scaled", extra=(0.3,))
        for actual, same, exact in zip(row[1:], twin[1:], expected, strict=True):
            assert_rounded_from(actual, exact)
            assert torch.equal(actual, same)
        assert torch.equal(copy, row[1].to(BF16))


def test_a_tensor_may_be_cut_at_any_block():
    block = ds_jit.load("cpu_adam").adam_block_numel()
    whole = state(5000)
    pieces = [tensor.clone().split(37 * block) for tensor in whole]
    cpu([whole])
    assert not torch.equal(whole[1], torch.cat(pieces[1]))
    cpu(list(zip(*pieces, strict=True)))
    for tensor, parts in zip(whole, pieces, strict=True):
        assert torch.equal(tensor, torch.cat(parts))


def test_each_optimizer_id_keeps_its_own_mode():
    op = ds_jit.load("cpu_adam")
    for adamw in (False, True):
        op.create_adam(int(adamw), *HYPER.values(), adamw, False)
    fused([state(8)], adamw=True)
    for adamw in (False, True):
        g, p, m, v = row = state(100)
        expected = reference(row, 1, adamw)
        op.adam_update(int(adamw), 1, *HYPER.values(), True, p, g, m, v)
        assert_rounded_from(p, expected[0])


def test_autograd_learns_that_the_weights_and_moments_changed(device):
    g, p, m, v = (tensor.clone() for tensor in state(8, device=device))
    loss = p.requires_grad_().square().sum()
    fused([(g, p, m, v)])
    assert [tensor._version for tensor in (g, m, v)] == [0, 1, 1]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_rows_may_share_a_gradient(device):
    first, second = state(8, device=device), state(8, device=device)
    check_step(fused, [first, [first[0], *second[1:]]])


def test_inference_tensors(device):
    with torch.inference_mode():
        check_step(fused, [[tensor.clone() for tensor in state(8, device=device)]])


@pytest.mark.gpu
@pytest.mark.xdist_group("huge")
def test_more_than_2_to_the_31_elements():
    size = 2**31 + 4099
    if torch.cuda.mem_get_info()[0] < 9 * size:
        pytest.skip("needs 20 GB of free GPU memory")
    row = [torch.empty(size, dtype=BF16, device="cuda").uniform_(0.1, 1) for _ in range(4)]
    windows = [slice(0, 5000), slice(2**30 - 9, 2**30 + 9), slice(2**31 - 5000, None)]
    expected = [reference([tensor[window] for tensor in row], 1) for window in windows]
    fused([row])
    for window, exact in zip(windows, expected, strict=True):
        for actual, wanted in zip(row[1:], exact, strict=True):
            assert_rounded_from(actual[window], wanted)


@pytest.mark.parametrize(
    "env",
    [
        pytest.param({"_DS_JIT_CPU": "x86-64"}, marks=pytest.mark.linux),
        pytest.param({"_DS_JIT_CPU": "x86-64-v2"}, marks=[pytest.mark.linux, pytest.mark.slow]),
        pytest.param({"_DS_JIT_CPU": "x86-64-v3"}, marks=[pytest.mark.linux, pytest.mark.slow]),
        *older_releases({"_DS_JIT_OLD_TORCH": "1"}),
    ],
    ids=str,
)
def test_again_as_on_an_older_machine(env):
    others = ["test_adam.py", "test_adam_errors.py", "test_optimizer_ops.py"]
    others += [CHECKOUT / "tests/core/test_float16.py"]
    if env.get("_DS_JIT_CPU") in ("x86-64", "x86-64-v3"):
        step = "test_reflow.py::test_a_preview_is_the_rounding_of_what_is_committed"
        others += [f"{step}[adam-{F16}-{F32}]", f"{step}[lion-{BF16}-{F32}]"]
        others += ["test_reflow.py::test_accumulation"]
    if "_DS_JIT_OLD_TORCH" in env:
        others += [CHECKOUT / "tests/core/test_program.py", "test_optim.py"]
    folder = Path(__file__).parent
    arguments = [
        "-qx",
        "-p",
        "no:cacheprovider",
        "-m",
        "not gpu",
        "-k",
        "not older_machine and not long_tensor",
    ]
    assert (
        " passed"
        in run(sys.executable, "-m", "pytest", *arguments, *others, env=env, cwd=folder).stdout
    )
