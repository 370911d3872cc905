"""Gets ds_jit.optim's optimizers into DeepSpeed's engine with their update rules intact."""

import sys
from types import ModuleType
from typing import Any

from ds_jit.deepspeed import patching


def accept_under_zero(engine: ModuleType) -> None:
    """ZeRO knows optimizers by their exact classes.

    Lamb stays untested, like DeepSpeed's own: ZeRO joins and splits the tensors that it takes
    norms of.
    """

    def revise(is_supported: bool, /, optimizer: object) -> bool:
        return is_supported or type(optimizer) in _our_classes("Adam", "AdamW", "Adagrad", "Lion")

    patching.amend(engine, "is_zero_supported_optimizer", revise)


def keep_under_offload(accelerator_module: ModuleType) -> None:
    """With offload, accelerate puts DeepSpeed's CPU Adam in place of the user's optimizer.

    One setting stops that, and also makes DeepSpeed take the optimizer that it is given.
    """

    def choose(self: Any, *prepared: object) -> None:
        if any(map(_differs_from_cpu_adam, prepared)):
            self.state.deepspeed_plugin.deepspeed_config["zero_force_ds_cpu_optimizer"] = False

    patching.intercept(accelerator_module.Accelerator, "_prepare_deepspeed", choose)


def _our_classes(*names: str) -> Any:
    optim = sys.modules.get("ds_jit.optim")  # Until it is imported, no optimizer can be ours.
    return tuple(getattr(optim, name) for name in names) if optim else ()


def _differs_from_cpu_adam(candidate: Any) -> bool:
    if not isinstance(candidate, _our_classes("Adam", "AdamW")):
        return isinstance(candidate, _our_classes("Adagrad", "Lion", "Lamb"))
    lost = ["amsgrad", "maximize", "stochastic_rounding"]
    if not isinstance(candidate, _our_classes("AdamW")):
        lost.append("decoupled_weight_decay")
    return any(group.get(name) for group in candidate.param_groups for name in lost)
