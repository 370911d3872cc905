"""Reads one rank's optimizer from a ZeRO-3 checkpoint, in which tensors may be swap files.

The optimizer's file has a placeholder for each tensor that was swapped out. The `ds_id` of that
placeholder names the swap file, which DeepSpeed has copied into the checkpoint.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ds_jit._errors import Error

_SAME_SETTINGS = "resume with the model, the number of ranks and the sub_group_size that saved it"


@dataclass(frozen=True)
class SwapFile:
    path: Path
    elements: int
    dtype: torch.dtype

    def __post_init__(self) -> None:
        if not self.path.is_file():
            raise Error(f"the checkpoint lacks {self.path}; copy it whole, or load another one")
        size, needed = self.path.stat().st_size, self.elements * self.dtype.itemsize
        if size < needed:
            raise Error(
                f"{self.path} has {size} bytes, and its sub-group needs {needed}; "
                f"if the file is whole, {_SAME_SETTINGS}"
            )

    def mapped(self) -> torch.Tensor:
        return torch.from_file(str(self.path), size=self.elements, dtype=self.dtype)


@dataclass(frozen=True)
class SubGroup:
    weights: torch.Tensor | SwapFile
    state_in_memory: dict[str, Any]
    state_in_files: dict[str, SwapFile]


@dataclass(frozen=True)
class SavedOptimizer:
    sub_groups: list[SubGroup]
    param_groups: list[dict[str, Any]]
    loss_scaling: dict[str, Any]


def read(engine: Any, folder: Path, tag: str, *, with_state: bool) -> SavedOptimizer:
    """Raises unless the checkpoint has all that the engine needs. It changes nothing."""
    zero, saved = engine.optimizer, _load_optimizer_file(engine, folder, tag)
    all_weights, inner = saved["fp32_flat_groups"], saved["optimizer_state_dict"]
    _require_same("ranks", saved["partition_count"], zero.partition_count)
    _require_same("sub-groups", len(all_weights), len(zero.fp32_partitioned_groups_flat))
    _require_same("parameter groups", len(inner["param_groups"]), len(zero.optimizer.param_groups))

    states = inner["state"] if with_state else {}
    files = _folder_of_swap_files(engine, folder / tag)
    if with_state and not states and any(files.glob("*-*.tensor.swp")):
        raise Error(
            f"{folder / tag} has swap files of moments that its optimizer did not hold; load an "
            "earlier checkpoint, or pass load_optimizer_states=False to start the optimizer afresh"
        )
    return SavedOptimizer(
        [
            _sub_group(zero, index, weights, states.get(index, {}), files)
            for index, weights in enumerate(all_weights)
        ],
        inner["param_groups"],
        {name: saved[name] for name in ("loss_scaler", "dynamic_loss_scale", "overflow")},
    )


def _load_optimizer_file(engine: Any, folder: Path, tag: str) -> Any:
    expected, load = Path(engine._get_zero_ckpt_name(folder, tag)), engine.checkpoint_engine.load
    name = expected.name.removeprefix("bf16_")  # The checkpoint may have another precision.
    paths = (expected, expected.with_name(name), expected.with_name(f"bf16_{name}"))
    if (path := next(filter(Path.is_file, paths), None)) is None:
        raise Error(f"the checkpoint lacks {expected}; check its tag, and {_SAME_SETTINGS}")
    try:
        contents = load(str(path), map_location="cpu")
    except Exception as error:
        raise Error(f"cannot read {path} ({error}); load another checkpoint") from error
    return contents["optimizer_state_dict"]


def _folder_of_swap_files(engine: Any, checkpoint: Path) -> Path:
    rank = engine.local_rank if engine.use_node_local_storage() else engine.global_rank
    folder = checkpoint / "offloaded_tensors"
    is_shared = any(folder.glob("*.swp"))  # Older releases have no folder for each rank.
    return folder if is_shared else folder / f"rank{rank:02}"


def _sub_group(zero: Any, index: int, weights: Any, state: dict[str, Any], files: Path) -> SubGroup:
    elements = int(zero.fp16_partitioned_groups_flat_numel[index])
    dtype = getattr(zero, "master_weights_and_grads_dtype", torch.float32)

    def path_of(placeholder: Any) -> Path:
        return files / f"{placeholder.ds_id}.tensor.swp"

    # With pipelined swapping a placeholder is not empty, but a buffer that others have used since.
    in_files = {
        name: SwapFile(path_of(value), elements, dtype)
        for name, value in state.items()
        if getattr(value, "ds_id", None) == f"{name}-{weights.ds_id}"
    }
    in_memory = {name: value for name, value in state.items() if name not in in_files}
    has_file = zero._swappable_optimizer_subgroup(index) and path_of(weights).exists()
    if in_files or has_file or weights.numel() == 0:
        return SubGroup(SwapFile(path_of(weights), elements, dtype), in_memory, in_files)
    _require_same(f"elements in sub-group {index}", weights.numel(), elements)
    return SubGroup(weights, in_memory, {})


def _require_same(what: str, saved: object, current: object) -> None:
    if saved != current:
        raise Error(f"the checkpoint has {saved} {what}, not {current}; {_SAME_SETTINGS}")
