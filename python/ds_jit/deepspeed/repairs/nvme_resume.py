"""Restores the whole optimizer of an engine that offloads to NVMe.

DeepSpeed only copies the swap files back, under the names that they had. That loses all that was in
memory, and each file that the new engine has not made yet or calls by another name.
"""

import functools
import inspect
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ds_jit._errors import Error
from ds_jit._hook import patching
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.repairs import nvme_checkpoint
from ds_jit.deepspeed.repairs.nvme_checkpoint import SavedOptimizer, SubGroup, SwapFile


def restore_everything(deepspeed: ModuleType) -> None:
    signature = inspect.signature(deepspeed.DeepSpeedEngine.load_checkpoint)

    def choose(engine: Any, /, *args: Any, **kwargs: Any) -> patching.Substitute:
        if not (supported_accelerator() and _steps_with_nvme(engine)):
            return None
        if (options := patching.arguments_of(signature, engine, *args, **kwargs)) is None:
            return None
        folder, tag = Path(options.pop("load_dir")), options.pop("tag")
        if tag is None and (folder / "latest").is_file():
            tag = (folder / "latest").read_text().strip()
        if tag is None or engine.load_universal_checkpoint():
            return None  # DeepSpeed says that there is no checkpoint, or converts it.
        inspect.signature(engine._load_checkpoint).bind(folder, tag, **options)
        with_state = options["load_optimizer_states"] and not options["load_module_only"]
        options["load_optimizer_states"] = True  # Or 0.18 would take the placeholders for weights.
        restorer = _Restorer(engine.optimizer, with_state)
        saved = nvme_checkpoint.read(engine, folder, str(tag), with_state=with_state)
        return functools.partial(_load, engine, str(folder), str(tag), options, restorer, saved)

    patching.intercept(deepspeed.DeepSpeedEngine, "load_checkpoint", choose)


def _steps_with_nvme(engine: Any) -> bool:
    places = (engine.zero_offload_optimizer(), engine.zero_offload_param())
    uses_nvme = any(place is not None and place.device == "nvme" for place in places)
    only_infers = type(engine.optimizer).__name__ == "DeepSpeedZeRoOffload"
    return uses_nvme and engine.zero_optimization_stage() == 3 and not only_infers


class _Restorer:
    """It looks up what it needs of ZeRO's optimizer at once, so that a misfit changes nothing."""

    def __init__(self, zero: Any, with_state: bool) -> None:
        self._zero, self._with_state = zero, with_state
        self._optimizer, self._masters = zero.optimizer, zero.fp32_partitioned_groups_flat
        self._is_swapped = zero._swappable_optimizer_subgroup
        self._swap_in, self._swap_out = zero._prepare_sub_group, zero._release_sub_group
        self._update_model = zero._reassign_or_swap_out_partitioned_parameters
        if zero.swap_optimizer:
            self._swap_records = zero.optimizer_swapper.swap_params_info
            self._add_swap_record = zero.optimizer_swapper._create_param_swap_info
        # With a `ratio`, a second optimizer steps some sub-groups. Older releases never save it.
        has_second = with_state and getattr(zero, "backup_optimizer", None) is not None
        self._share_with_second = has_second and zero._move_state_to_backup_optimizer

    @torch.no_grad()
    def restore(self, saved: SavedOptimizer) -> None:
        if self._with_state:
            self._restore_state_in_memory(saved)
        for index, sub_group in enumerate(saved.sub_groups):
            self._restore_sub_group(index, sub_group)

    def _restore_state_in_memory(self, saved: SavedOptimizer) -> None:
        for name, value in saved.loss_scaling.items():
            setattr(self._zero, name, value)
        for group, settings in zip(self._optimizer.param_groups, saved.param_groups, strict=True):
            group.update(settings, params=group["params"])
        for index, (master, sub_group) in enumerate(
            zip(self._masters, saved.sub_groups, strict=True)
        ):
            current = self._optimizer.state.pop(master, {})
            if self._is_swapped(index):  # A new record lists none of the old moments.
                self._add_swap_record(master, self._swap_records.pop(master.ds_id).numel())
            if sub_group.state_in_memory:
                self._optimizer.state[master] = {
                    name: _restored(value, current.get(name), master)
                    for name, value in sub_group.state_in_memory.items()
                }
        if self._share_with_second:
            self._share_with_second()

    def _restore_sub_group(self, index: int, saved: SubGroup) -> None:
        """This is like a first step, after which the swapper finds new moments and writes them."""
        master, weights = self._masters[index], saved.weights
        timers: set[str] = set()
        if self._is_swapped(index):
            self._swap_in(index, timers)
        master.copy_(weights.mapped() if isinstance(weights, SwapFile) else weights)
        for name, file in saved.state_in_files.items():
            self._optimizer.state[master][name] = file.mapped().to(master.device, copy=True)
        self._update_model(index)
        if self._is_swapped(index):
            self._swap_out(index, timers)


def _restored(saved: Any, current: Any, master: torch.Tensor) -> Any:
    if not isinstance(saved, torch.Tensor) or saved.dim() == 0:
        return saved
    if not getattr(current, "swappable", True):  # ZeRO has its own reference to Muon's momentum.
        return current.copy_(saved)
    return saved.to(master.device)


def _load(
    engine: Any,
    folder: str,
    tag: str,
    options: dict[str, Any],
    restorer: _Restorer,
    saved: SavedOptimizer,
) -> tuple[str, dict[str, Any]]:
    engine.optimizer.checkpoint_event_prologue()
    path, client_state = engine._load_checkpoint(folder, tag, **options)
    if path is None or _shapes(client_state["param_shapes"]) != _shapes(
        engine._get_zero_param_shapes()
    ):
        raise Error(f"{Path(folder, tag)} does not have this model's parameters; load another one")
    restorer.restore(saved)
    engine.optimizer.checkpoint_event_epilogue()
    return path, client_state


def _shapes(groups: list[dict[str, torch.Size]]) -> list[list[torch.Size]]:
    return [list(group.values()) for group in groups]
