"""Whatever torch's optimizers take, ds_jit.optim's take too, with the same results."""

import copy
import math
import random
import warnings

import pytest
import torch

import plain_optimizers
from ds_jit import optim
from ds_jit._optim import unfused
from optim_cases import CASES, FIVE, give_gradients, parameters

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")

DTYPES = [torch.float32] * 3 + [torch.float64, torch.complex64, torch.complex128]
SHAPES = [(), (1,), (0, 3), (5, 3), (2, 3, 2, 4), (2100,)]


def reversed_axes(tensor):
    axes = list(reversed(range(tensor.dim())))
    return tensor.permute(axes).contiguous().permute(axes)


def with_gaps(tensor):
    return torch.stack([tensor, tensor], -1)[..., 1]


def at_an_offset(tensor):
    return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)


def lazily_negated(tensor):
    return torch._neg_view(-tensor)


def expanded(tensor):
    return tensor.sum().expand(tensor.shape)


def sparse(tensor):
    return (tensor * (torch.rand(tensor.shape, device=tensor.device) < 0.5)).to_sparse()


LAYOUTS = [torch.clone, torch.clone, reversed_axes, with_gaps, at_an_offset]


def draw_settings(name, dice):
    choices = {"lr": [0.01, 0.1, torch.tensor(0.05)], "weight_decay": [0, 0, 0.1]}
    choices["maximize"] = [False, True]
    if name == "Adagrad":
        choices |= {"lr_decay": [0, 0.1], "initial_accumulator_value": [0, 0.5], "eps": [1e-3, 1]}
    else:
        choices["betas"] = [(0.9, 0.999), (0.0, 0.5), (torch.tensor(0.5), torch.tensor(0.75))]
    if name in ("Adam", "AdamW", "Lamb"):
        choices["eps"] = [1e-3, 0.1]
    if name in ("Adam", "AdamW"):
        choices["amsgrad"] = [False, True]
    if name == "Adam":
        choices["decoupled_weight_decay"] = [False, True]
    if name == "Lamb":
        choices |= {"bias_correction": [False, True], "eps_inside_sqrt": [False, True]}
        choices |= {"min_coeff": [0.01, 0.9], "max_coeff": [1, 10]}
    return {key: dice.choice(values) for key, values in choices.items()}


def draw_gradient(parameter, group, name, dice):
    layouts = [*LAYOUTS, expanded, lazily_negated, lambda _: None]
    takes_sparse = name in ("Lion", "Lamb") or (name == "Adagrad" and group["weight_decay"] == 0)
    if takes_sparse and parameter.dim() > 0 and parameter.numel() and not parameter.is_complex():
        layouts.append(sparse)
    return dice.choice(layouts)(torch.randn_like(parameter))


def as_real(tensor):
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def reference_for(name, groups, settings):
    """Also returns what turns one of our tensors into the reference's."""
    if name in ("Lion", "Lamb"):
        kind = getattr(plain_optimizers, name)

        def convert(tensor):
            return as_real(tensor.to_dense().resolve_neg()).clone()
    else:
        kind = getattr(torch.optim, name)

        def convert(tensor):  # On a GPU, torch's Adagrad adds sparse grads only to contiguous ones.
            return tensor.clone() if tensor.is_sparse else tensor.clone().contiguous()

        settings = settings | {"foreach": False}  # On a GPU, the default refuses tensors as betas.
    twins = [g | {"params": [convert(p.detach()) for p in g["params"]]} for g in groups]
    return kind(twins, **settings), convert


@pytest.mark.parametrize("name", FIVE)
def test_random_parameters_and_arguments_follow_the_reference(name, device):
    for seed in range(30):
        dice = random.Random(seed)
        torch.manual_seed(seed)
        params = [
            dice.choice(LAYOUTS)(torch.randn(dice.choice(SHAPES), dtype=dtype, device=device))
            for dtype in dice.choices(DTYPES, k=6)
        ]
        settings = draw_settings(name, dice)
        groups = [{"params": params[:4]}, {"params": params[4:], "lr": 0.02, "weight_decay": 0}]
        theirs, convert = reference_for(name, groups, settings)
        twins = [p for group in theirs.param_groups for p in group["params"]]
        ours = getattr(optim, name)([dict(group) for group in groups], **settings)
        for step in range(4):
            for group in ours.param_groups:
                for p in group["params"]:
                    p.grad = draw_gradient(p, group, name, dice)
            for p, twin in zip(params, twins, strict=True):
                twin.grad = None if p.grad is None else convert(p.grad)
            ours.step(), theirs.step()
            if step == 1:
                saved = copy.deepcopy(ours.state_dict())
                ours = getattr(optim, name)([dict(group) for group in groups])
                ours.load_state_dict(saved)
        for p, twin in zip(params, twins, strict=True):
            state, expected = ours.state.get(p, {}), theirs.state.get(twin, {})
            assert state.keys() == expected.keys() - {"trust"}, seed
            assert state.get("step", 0) == expected.get("step", 0), seed
            pairs = [(p, twin), *((state[key], expected[key]) for key in state if key != "step")]
            for actual, wanted in pairs:
                tolerance = 1e-6 if as_real(actual).dtype == torch.float64 else 1e-4
                torch.testing.assert_close(
                    convert(actual),
                    wanted,
                    rtol=tolerance,
                    atol=tolerance,
                    msg=f"seed {seed}: {{}}".format,
                )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", FIVE)
def test_a_narrow_parameter_with_gaps_follows_a_dense_one(name, dtype, device):
    kind, _, settings = CASES[name]
    (dense,) = parameters([100], device, dtype)
    gapped, before = with_gaps(dense.detach()), dense.detach().clone()
    optimizer = kind([dense, gapped], **settings | {"lr": 0.1})
    give_gradients([dense])
    gapped.grad = dense.grad.clone()
    optimizer.step()
    assert not torch.equal(gapped, before)
    torch.testing.assert_close(gapped, dense, rtol=0, atol=4 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("name", FIVE)
def test_the_other_parameters_keep_the_kernel(name, device, monkeypatch):
    kind, _, settings = CASES[name]
    first, last = parameters([3000, 7], device)
    (odd,) = parameters([5], device, torch.float64)
    alone = copy.deepcopy([first, last])
    mixed, reference = kind([first, odd, last], **settings), kind(alone, **settings)
    left_out, step = [], unfused.step
    monkeypatch.setattr(
        unfused, "step", lambda rows, *rest: (left_out.extend(rows), step(rows, *rest))
    )
    for _ in range(3):
        give_gradients([first, odd, last])
        alone[0].grad, alone[1].grad = first.grad, last.grad
        mixed.step(), reference.step()
    assert [id(row.parameter) for row in left_out] == [id(odd)] * 3
    torch.testing.assert_close([first, last], alone, rtol=0, atol=0)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("name", FIVE)
def test_grad_scaler_unscales_and_skips_for_an_odd_parameter_too(name, fused, device):
    kind, _, settings = CASES[name]
    params = parameters([5], device) + parameters([5], device, torch.float64)
    same = copy.deepcopy(params)
    optimizer, reference = kind(params, **settings, fused=fused), kind(same, **settings)
    scaler = torch.amp.GradScaler(device, init_scale=1024)
    for overflows in (True, False, True, False):
        give_gradients(same)
        optimizer.zero_grad()
        loss = sum((p * other.grad).sum() for p, other in zip(params, same, strict=True))
        scaler.scale(loss).backward()
        if overflows:
            params[0].grad[0] = math.inf
        else:
            reference.step()
        scaler.step(optimizer)
        scaler.update()
    torch.testing.assert_close(params, same, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["Adam", "AdamW", "Adagrad"])
def test_a_differentiable_step_has_torch_s_derivative(name, device):
    start, gradient = parameters([6, 6], device)
    derivatives = []
    for kind in CASES[name][:2]:
        p = start.clone()
        p.retain_grad()
        p.grad = gradient.clone()
        kind([p], lr=0.1, eps=0.5, differentiable=True).step()
        derivatives.append(torch.autograd.grad(p.square().sum(), [start, gradient]))
    assert derivatives[0][1].abs().min() > 0
    torch.testing.assert_close(*derivatives)


def test_a_gradient_that_is_its_own_parameter(device):
    params = [torch.linspace(-1, 1, 9, device=device) for _ in range(2)]
    for kind, p in zip(CASES["Adam"][:2], params, strict=True):
        p.grad = p.detach()
        kind([p], lr=0.1).step()
    torch.testing.assert_close(*params)


def test_a_sparse_gradient_with_weight_decay_changes_nothing(device):
    params = parameters([4, 4], device)
    optimizer, before = optim.Adagrad(params, weight_decay=0.1), copy.deepcopy(params)
    give_gradients(params)
    params[1].grad = params[1].grad.to_sparse()
    with pytest.raises(ValueError, match=r"\[1\] is sparse; .* weight_decay=0"):
        optimizer.step()
    torch.testing.assert_close(params, before, rtol=0, atol=0)
    assert [optimizer.state[p]["step"] for p in params] == [0, 0]


@pytest.mark.gpu
def test_an_odd_parameter_is_captured_only_with_capturable():
    params = parameters([5], "cuda", torch.float64)
    give_gradients(params)
    plain, capturable = optim.Adam(params), optim.Adam(params, capturable=True)
    capturable.step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        capturable.step()
        with pytest.raises(ValueError, match="capturable=True"):
            plain.step()
    graph.replay(), graph.replay()
    assert capturable.state[params[0]]["step"] == 3


@pytest.mark.parametrize("name", ["AdamW", "Lamb"])
def test_a_compiled_step_is_silent_and_gives_the_same_bits(name, device):
    kind, _, settings = CASES[name]
    params = parameters([50], device) + parameters([5], device, torch.float64)
    same = copy.deepcopy(params)
    optimizer, reference = kind(params, **settings), kind(same, **settings)
    torch.compiler.reset()
    within = torch.compile(lambda: optimizer.step(), backend="eager")
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        for step in (within, within, torch.compile(optimizer.step, backend="eager")):
            give_gradients(params)
            same[0].grad, same[1].grad = params[0].grad, params[1].grad
            step(), reference.step()
    assert [str(each.message) for each in said if each.category is UserWarning] == []
    torch.testing.assert_close(params, same, rtol=0, atol=0)
