"""Lion and Lamb as plain torch optimizers: references for what torch itself lacks."""

import torch


class _Plain(torch.optim.Optimizer):
    def __init__(self, params, **settings):
        super().__init__(params, self.DEFAULTS | settings)

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in (p for p in group["params"] if p.grad is not None):
                state = self.state[p]
                for name in self.MOMENTS:
                    state.setdefault(name, torch.zeros_like(p))
                state["step"] = state.get("step", 0) + 1
                self.update(p, -p.grad if group.get("maximize") else p.grad, state, group)


class Lion(_Plain):
    DEFAULTS = {"lr": 1e-4, "betas": (0.9, 0.99), "weight_decay": 0}  # noqa: RUF012
    MOMENTS = ("exp_avg",)

    def update(self, p, g, state, group):
        (beta1, beta2), m = group["betas"], state["exp_avg"]
        p.mul_(1 - group["lr"] * group["weight_decay"])
        p.sub_(group["lr"] * (beta1 * m + (1 - beta1) * g).sign())
        m.mul_(beta2).add_((1 - beta2) * g)


class Lamb(_Plain):
    """The kernel steps by its moments as it stored them. A test gives those as state["stored"]."""

    DEFAULTS = {"lr": 1e-3, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0}  # noqa: RUF012
    MOMENTS = ("exp_avg", "exp_avg_sq")

    def update(self, p, g, state, group):
        (beta1, beta2), eps, step = group["betas"], group["eps"], float(state["step"])
        m = state["exp_avg"].mul_(beta1).add_((1 - beta1) * g)
        v = state["exp_avg_sq"].mul_(beta2).add_((1 - beta2) * g * g)
        m, v = state.get("stored", (m, v))
        root = (v + eps).sqrt() if group.get("eps_inside_sqrt") else v.sqrt() + eps
        update = m / root + group["weight_decay"] * p
        norms = p.norm(), update.norm()
        limits = group.get("min_coeff", 0.01), group.get("max_coeff", 10)
        state["trust"] = 1 if 0 in norms else float((norms[0] / norms[1]).clamp(*limits))
        correction = (1 - beta2**step) ** 0.5 / (1 - beta1**step)
        correction = correction if group.get("bias_correction", True) else 1
        p.sub_(group["lr"] * correction * state["trust"] * update)
