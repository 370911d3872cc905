"""Saves and restores frozen parameters that are on NVMe. DeepSpeed saves only placeholders."""

import warnings
from types import ModuleType
from typing import Any

from ds_jit._errors import Error
from ds_jit._hook import patching
from ds_jit.deepspeed.accelerator import supported_accelerator


def keep_in_checkpoints(deepspeed: ModuleType) -> None:
    load = deepspeed.DeepSpeedEngine.load_module_state_dict

    def choose_fragment(self: Any, param: Any) -> patching.Substitute:
        return (lambda: _read(param)) if _is_on_nvme(param) else None

    def choose_load(
        self: Any, checkpoint: Any, strict: bool = True, *args: Any, **kwargs: Any
    ) -> patching.Substitute:
        fragments = checkpoint.get("frozen_param_fragments") or {}
        names = self.param_names if fragments else {}
        frozen = {name: param for param, name in names.items() if name in fragments}
        lost = [name for name, param in frozen.items() if _is_placeholder(fragments[name], param)]
        on_nvme = [name for name, param in frozen.items() if _is_on_nvme(param)]
        if lost:
            lack = (
                f"this checkpoint lacks {len(lost)} frozen parameters that were on NVMe, such as "
                f"{lost[0]}"
            )
            if strict:
                raise Error(
                    f"{lack}; build the model with their values, and pass load_module_strict=False"
                )
            warnings.warn(
                f"{lack}; they keep the values that the model was built with", stacklevel=2
            )

        def load_with_frozen() -> Any:
            for name in on_nvme:
                if name not in lost:
                    _write(frozen[name], fragments[name])
            # DeepSpeed then copies each of these to itself.
            settled = {name: frozen[name].ds_tensor for name in (*lost, *on_nvme)}
            rest = {**checkpoint, "frozen_param_fragments": {**fragments, **settled}}
            return load(self, rest, strict, *args, **kwargs)

        return load_with_frozen if lost or on_nvme else None

    if supported_accelerator():
        patching.intercept(deepspeed.DeepSpeedEngine, "_get_param_fragment_func", choose_fragment)
        patching.intercept(deepspeed.DeepSpeedEngine, "load_module_state_dict", choose_load)


def _is_on_nvme(param: Any) -> bool:
    return hasattr(param, "ds_tensor") and param.ds_tensor.final_location == "nvme"


def _is_placeholder(fragment: Any, param: Any) -> bool:
    return hasattr(param, "ds_tensor") and fragment.numel() <= 1 < param.ds_tensor.ds_numel


def _swap_in(param: Any) -> None:
    param.nvme_swapper.synchronize_reads()
    if param.ds_tensor.status.name == "NOT_AVAILABLE":
        param.nvme_swapper.swap_in([param], async_op=False)


def _read(param: Any) -> Any:
    _swap_in(param)
    fragment = param.ds_tensor.detach().to("cpu", copy=True)
    param.nvme_swapper.remove_partition_and_release_buffers([param])
    return fragment


def _write(param: Any, fragment: Any) -> None:
    _swap_in(param)
    param.ds_tensor.data.copy_(fragment)
    param.nvme_swapper.swap_out_and_release([param], async_op=False)
