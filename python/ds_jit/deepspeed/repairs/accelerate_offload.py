"""With offload, accelerate puts DeepSpeed's CPU Adam in place of the user's optimizer."""

from types import ModuleType
from typing import Any

from ds_jit._hook import patching, skipped
from ds_jit.deepspeed.adapters.client_optimizers import our_classes


def keep_optimizer(accelerate: ModuleType) -> None:
    """One setting stops that, and also makes DeepSpeed take the optimizer that it is given."""
    prepare, patch = accelerate.Accelerator.prepare, patching.current_patch()

    def choose(self: Any, /, *given: object, **options: object) -> patching.Substitute:
        places = [place for place, each in enumerate(given) if _differs_from_cpu_adam(each)]
        if not places or self.distributed_type != "DEEPSPEED":
            return None
        self.state.deepspeed_plugin.deepspeed_config["zero_force_ds_cpu_optimizer"] = False

        def prepare_and_check() -> Any:
            prepared = prepare(self, *given, **options)
            results = prepared if len(given) > 1 else [prepared]
            # ZeRO itself turns ds_jit's Adagrad into its base, torch's, which has the same rule.
            if not all(isinstance(given[at], type(_innermost(results[at]))) for at in places):
                raise skipped.refusal(patch, "accelerate has replaced the optimizer all the same")
            return prepared

        return prepare_and_check

    patching.intercept(accelerate.Accelerator, "prepare", choose)


def _innermost(optimizer: Any) -> object:
    return _innermost(optimizer.optimizer) if hasattr(optimizer, "optimizer") else optimizer


def _differs_from_cpu_adam(candidate: Any) -> bool:
    if not isinstance(candidate, our_classes("Adam", "AdamW")):
        return isinstance(candidate, our_classes("Adagrad", "Lion", "Lamb"))
    lost = ["amsgrad", "maximize", "stochastic_rounding"]
    if not isinstance(candidate, our_classes("AdamW")):
        lost.append("decoupled_weight_decay")
    return any(group.get(name) for group in candidate.param_groups for name in lost)
