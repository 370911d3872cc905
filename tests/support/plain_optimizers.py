"""The formulas of Lion and Lamb as torch optimizers, since torch itself has neither."""

import torch

from ds_jit._check.formulas import optimizers as formulas


class _Plain(torch.optim.Optimizer):
    def __init__(self, params, maximize=False, **settings):
        super().__init__(params, self.DEFAULTS | settings)
        self.sign = -1 if maximize else 1

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            settings = {name: group[name] for name in self.defaults}
            for p in (p for p in group["params"] if p.grad is not None):
                state = self.state[p]
                state["step"] = state.get("step", 0) + 1
                tensors = [
                    p,
                    *(state.setdefault(name, torch.zeros_like(p)) for name in self.MOMENTS),
                ]
                stepped = self.formula([self.sign * p.grad, *tensors], state, settings)
                for tensor, new in zip(tensors, stepped, strict=True):
                    tensor.copy_(new)


class Lion(_Plain):
    DEFAULTS = {"lr": 1e-4, "betas": (0.9, 0.99), "weight_decay": 0}  # noqa: RUF012
    MOMENTS = ("exp_avg",)

    def formula(self, tensors, state, settings):
        return formulas.lion(tensors, **settings)


class Lamb(_Plain):
    """The kernel steps by its moments as it stored them. A test gives those as state["stored"]."""

    DEFAULTS = {"lr": 1e-3, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0}  # noqa: RUF012
    MOMENTS = ("exp_avg", "exp_avg_sq")

    def formula(self, tensors, state, settings):
        stepped, state["trust"] = formulas.lamb(
            tensors, float(state["step"]), stored=state.get("stored"), **settings
        )
        return stepped
