"""The shortened steps of DeepSpeed's classes, beside those classes' own steps on the same ops."""

import copy
import inspect

import pytest
import torch

import ds_jit  # noqa: F401  # It must come before DeepSpeed makes an optimizer.

SHAPES = [(3, 5), (1,), (70_000,), *[(9,)] * 80]
LAYOUTS = {
    "plain": lambda params: params,
    "two dtypes": lambda params: [params[0].half(), *params[1:]],
    "an empty tensor": lambda params: [params[0][:0], *params[1:]],
    "a single tensor": lambda params: params[:1],
}


@pytest.fixture(params=["Adam", "Lion", "Lamb"])
def kinds(request):
    name = request.param
    shortened = getattr(pytest.importorskip(f"deepspeed.ops.{name.lower()}"), f"Fused{name}")
    return shortened, type("Stock", (shortened,), {"step": inspect.unwrap(shortened.step)})


def optimizer_of(kind, params):
    params = copy.deepcopy(params)
    groups = [{"params": params[:2], "weight_decay": 0.1}, {"params": params[2:], "lr": 0.01}]
    return kind(groups, betas=(0.8, 0.9)), params


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_weights_and_the_state_are_those_of_deepspeeds_step(kinds, layout, dtype, device):
    start = LAYOUTS[layout]([torch.randn(shape, device=device).to(dtype) for shape in SHAPES])
    (ours, our_params), (stock, stock_params) = (optimizer_of(kind, start) for kind in kinds)
    for step in range(6):
        for place, pair in enumerate(zip(our_params, stock_params, strict=True)):
            is_left_out = (step, place) in {(0, 4), (3, 0), (3, 1), (4, len(start) - 1)}
            pair[0].grad = pair[1].grad = None if is_left_out else torch.randn_like(pair[0])
        ours.step()
        stock.step()
        torch.testing.assert_close(our_params, stock_params, rtol=0, atol=0)
        torch.testing.assert_close(ours.state_dict(), stock.state_dict(), rtol=0, atol=0)
        if hasattr(stock, "lamb_coeffs"):
            assert ours.get_lamb_coeffs() == stock.get_lamb_coeffs()


def test_a_usual_step_is_shortened_and_keeps_its_hooks_and_the_versions(kinds):
    optimizer, params = optimizer_of(kinds[0], list(torch.ones(3, 2).clone().unbind()))
    for parameter in params:
        parameter.grad = torch.ones(2)
    optimizer.step()
    calls, versions = [], [parameter._version for parameter in params]
    optimizer.register_step_post_hook(lambda *_: calls.append("hook"))
    optimizer.state = type("Unindexed", (dict,), {"__getitem__": None})(optimizer.state)
    optimizer.step()  # DeepSpeed's own would index the state.
    assert calls == ["hook"]
    assert versions == [parameter._version for parameter in params]


def test_a_sparse_gradient_gets_deepspeeds_error(kinds):
    optimizer, (parameter,) = optimizer_of(kinds[0], [torch.ones(2)])
    parameter.grad = torch.ones(2)
    optimizer.step()
    parameter.grad = torch.ones(2).to_sparse()
    with pytest.raises(RuntimeError, match="does not support sparse gradients"):
        optimizer.step()
