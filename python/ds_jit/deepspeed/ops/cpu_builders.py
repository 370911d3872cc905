"""Adds the op builders that DeepSpeed's CPU accelerator lacks, for machines without a GPU."""

import importlib
import sys
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from ds_jit._hook import patching
from ds_jit.deepspeed.accelerator import supported_accelerator

# Each is in a module that is named after its op.
_OPS = {
    "CPUAdagradBuilder": "cpu_adagrad",
    "CPULionBuilder": "cpu_lion",
    "FusedLambBuilder": "fused_lamb",
    "FusedLionBuilder": "fused_lion",
    "UtilsBuilder": "utils",
}


def offer(module: ModuleType) -> None:
    def borrow(found: Any, /, self: object, class_name: str, *_: object, **__: object) -> Any:
        if class_name in _OPS and _is_placeholder(found) and "deepspeed" in sys.modules:
            home = f"deepspeed.ops.op_builder.{_OPS[class_name]}"
            if find_spec(home):  # Older releases have no utils.
                return getattr(importlib.import_module(home), class_name)
        return found

    patching.amend(module.CPU_Accelerator, "get_op_builder", borrow)


def add_to_all_ops(all_ops: ModuleType) -> None:
    """Adds the builders to ALL_OPS.

    If DeepSpeed was imported first, its modules have copied placeholders, so those are replaced
    too.
    """
    if supported_accelerator() != "cpu":
        return
    from deepspeed.accelerator import get_accelerator

    modules = [
        each for name, each in list(sys.modules.items()) if name.startswith("deepspeed.ops.")
    ]
    added = {}
    for class_name, op in _OPS.items():
        builder = get_accelerator().get_op_builder(class_name)
        if _is_placeholder(builder):
            continue
        if op not in all_ops.ALL_OPS:
            added[op] = builder()
        for module in modules:
            if _is_placeholder(vars(module).get(class_name)):
                patching.replace(module, class_name, builder)
    all_ops.ALL_OPS.update(added)  # This comes last because it cannot be undone.


def _is_placeholder(builder: object) -> bool:
    return getattr(builder, "__name__", "") == "NotImplementedBuilder"
