"""The program behind `ds-jit check --deepspeed`: trains a tiny model, saves it, and resumes."""

import copy
import os
import sys
from typing import Any

import deepspeed
import torch

from ds_jit import _core

_ADAMW: dict[str, Any] = {"lr": 1e-2, "betas": (0.9, 0.99), "eps": 1e-8, "weight_decay": 0.1}
_STEPS, _BATCH = 8, 8


def _new_model() -> torch.nn.Module:
    return torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Tanh(), torch.nn.Linear(64, 16))


def _engine_for(model: torch.nn.Module, offload: bool) -> Any:
    zero = {"stage": 2, "reduce_bucket_size": 10**4, "offload_optimizer": {"device": "cpu"}}
    config = {
        "train_batch_size": _BATCH,
        "optimizer": {"type": "AdamW", "params": _ADAMW},
        "zero_optimization": zero if offload else {"stage": 0},
        "gradient_clipping": 0,
    }
    return deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)[0]


def _loss(model: torch.nn.Module, batch: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.mse_loss(model(batch), batch.flip(-1))


def _launches_of(op: str) -> int:
    return sum(sum(_core.op_launch_counts(op, backend)) for backend in ("cpu", "cuda"))


def _train_and_resume(offload: bool, folder: str) -> None:
    op = "cpu_adam" if offload else "fused_adam"
    launches, reference = _launches_of(op), _new_model()
    engine = _engine_for(copy.deepcopy(reference), offload)
    optimizer = torch.optim.AdamW(reference.parameters(), **_ADAMW)
    for step, batch in enumerate(torch.randn(_STEPS, _BATCH, 16)):
        if step == _STEPS // 2:
            engine.save_checkpoint(folder)
            engine = _engine_for(_new_model(), offload)
            engine.load_checkpoint(folder)
        loss = _loss(engine, batch.to(engine.device))
        engine.backward(loss)
        engine.step()

        expected = _loss(reference, batch)
        optimizer.zero_grad()
        expected.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        if not torch.isclose(loss.cpu(), expected, rtol=1e-3):
            sys.exit(f"at step {step} the loss is {loss:.6f}, and torch's is {expected:.6f}")
    if _launches_of(op) - launches < _STEPS:
        sys.exit(f"DeepSpeed trained without ds_jit's {op} op; run `ds-jit report` to see why")


if __name__ == "__main__":
    torch.manual_seed(0)
    for offloading in (False, True):
        _train_and_resume(offloading, f"{sys.argv[1]}/{offloading}")
    torch.distributed.destroy_process_group()
    # DeepSpeed still holds the group, so gloo's workers live on. One that frees a tensor while
    # Python shuts down aborts the process, which would fail the check.
    os._exit(0)
