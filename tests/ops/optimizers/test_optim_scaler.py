"""Under GradScaler, ds_jit.optim follows torch's rule: the step unscales only with fused=True."""

import math

import pytest
import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from ds_jit import optim
from optim_cases import CASES, FIVE, give_gradients, parameters

SCALE = 1024


def scaler_on(device):
    scaler = torch.amp.GradScaler(device, init_scale=SCALE)
    scaler.scale(torch.ones((), device=device))  # It makes its tensors only now.
    return scaler


@pytest.mark.parametrize("name", FIVE)
def test_hooks_subclasses_and_closures_see_unscaled_gradients_and_no_overflow(name, device):
    (p,) = parameters([3], device)
    seen = []

    def look(*_):
        seen.append(p.grad.tolist())

    class Subclass(CASES[name][0]):
        def step(self, closure=None):
            look()
            return super().step(closure)

    optimizer, scaler = Subclass([p]), scaler_on(device)
    optimizer.register_step_pre_hook(look), optimizer.register_step_post_hook(look)
    with register_optimizer_step_pre_hook(look), register_optimizer_step_post_hook(look):
        for factor in (math.inf, 1):
            assert seen == []
            p.grad = None
            scaler.scale(factor * p.sum()).backward()
            scaler.step(optimizer, look)
            scaler.update()
    assert len(seen) >= 6
    assert all(gradient == [1, 1, 1] for gradient in seen)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("name", ["Adam", "AdamW", "Adagrad"])
def test_clipping_in_a_hook_gives_torch_s_weights(name, fused, device):
    if name == "Adagrad" and fused:
        device = "cpu"  # Older torch has no other.

    def trained(kind):
        p = torch.linspace(-1, 1, 64, device=device).requires_grad_()
        optimizer, scaler = kind([p], lr=0.1, eps=0.1, fused=fused), scaler_on(device)
        optimizer.register_step_pre_hook(lambda *_: torch.nn.utils.clip_grad_value_(p, 0.2))
        for _ in range(3):
            p.grad = None
            scaler.scale(p.square().sum()).backward()
            scaler.step(optimizer)
            scaler.update()
        return p

    torch.testing.assert_close(*map(trained, CASES[name][:2]))


def test_fused_leaves_float16_gradients_to_the_kernel(device):
    """GradScaler would refuse to unscale them itself."""
    (p,) = parameters([5], device, torch.float16)
    optimizer, expected = optim.Lion([p], lr=0.5, fused=True), p.detach() - 0.5
    scaler = scaler_on(device)
    scaler.scale(p.float().sum()).backward()
    scaler.step(optimizer)
    torch.testing.assert_close([p, p.grad], [expected, torch.ones_like(p)])


@pytest.mark.parametrize("name", ["Adam", "AdamW", "Lion", "Lamb"])
def test_fused_unscales_each_gradient_once_and_in_place(name, device):
    kind, _, settings = CASES[name]
    params = parameters([(4, 6)] * 5, device) + parameters([(4, 6)], device, torch.float64)
    same = [p.detach().clone() for p in params]
    give_gradients(same)
    same[1].grad = same[0].grad
    gradients = [p.grad * SCALE for p in same]
    gradients[1] = gradients[0]
    gradients[2] = gradients[2].t().contiguous().t()
    gradients[3] = torch.stack([gradients[3]] * 2, -1)[..., 0]
    for p, gradient in zip(params, gradients, strict=True):
        p.grad = gradient
    optimizer = kind(params, **settings, fused=True)
    scaler_on(device).step(optimizer)
    kind(same, **settings).step()
    assert all(p.grad is gradient for p, gradient in zip(params, gradients, strict=True))
    torch.testing.assert_close([params, gradients], [same, [p.grad for p in same]])


def test_fused_is_true_or_false():
    for kind in (optim.Lion, optim.Lamb):
        with pytest.raises(TypeError, match="fused is 'no'"):
            kind(parameters([1], "cpu"), fused="no")
