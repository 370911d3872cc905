"""What `ds-jit check` runs: each op on random data, against torch in float64."""

from collections.abc import Callable

import torch

import ds_jit

_SIZE = 70_001  # Several tiles, and a ragged end.
_STEP, _LR, _BETAS, _EPS, _DECAY = 3, 0.01, (0.9, 0.999), 1e-8, 0.1
_OPTIMIZER_ID = -1


def _check_adam(device: str, dtypes: list[str], op: str) -> None:
    """The dtypes are those of the weights, then perhaps of the moments and of a copy."""
    weight, moment, *copy = (getattr(torch, name) for name in (dtypes * 2)[: max(len(dtypes), 2)])
    g, p = torch.randn(2, _SIZE).to(device, weight)
    m, v = (torch.rand(2, _SIZE) + 0.01).to(device, moment)
    copies = [torch.empty_like(p, dtype=dtype) for dtype in copy]

    exact = p.double()
    exact.grad = g.double()
    state = {"step": torch.tensor(_STEP - 1.0), "exp_avg": m.double(), "exp_avg_sq": v.double()}
    reference = torch.optim.AdamW([exact], _LR, _BETAS, _EPS, _DECAY)
    reference.state[exact] = state
    reference.step()

    functions = ds_jit.load(op)
    hyper = (_LR, *_BETAS, _EPS)
    if op == "fused_adam":
        functions.multi_tensor_adam(0, None, [[g], [p], [m], [v]], *hyper, _STEP, 1, True, _DECAY)
    else:
        functions.create_adam(_OPTIMIZER_ID, *hyper, _DECAY, True)
        functions.adam_update(_OPTIMIZER_ID, _STEP, *hyper, _DECAY, True, p, g, m, v, 1.0, *copies)
        functions.destroy_adam(_OPTIMIZER_ID)
    expected = (exact, state["exp_avg"], state["exp_avg_sq"], exact)
    for actual, wanted in zip((p, m, v, *copies), expected, strict=False):
        tolerance = torch.finfo(actual.dtype).eps / 2 + 1e-6
        torch.testing.assert_close(actual.double(), wanted, rtol=tolerance, atol=1e-6)


# By op: a function of the device and a variant's dtypes, which raises if a result is wrong.
CHECKS: dict[str, Callable[[str, list[str]], None]] = {
    "cpu_adam": lambda device, dtypes: _check_adam(device, dtypes, "cpu_adam"),
    "fused_adam": lambda device, dtypes: _check_adam(device, dtypes, "fused_adam"),
}
