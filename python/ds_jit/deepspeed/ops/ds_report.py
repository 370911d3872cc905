"""Adds to `ds_report` where each op comes from, or why it is unavailable."""

from types import ModuleType
from typing import Any

import ds_jit
from ds_jit._hook import patching
from ds_jit._terminal.table import table
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.ops import builders
from ds_jit.deepspeed.ops.route import decide


def patch(report: ModuleType) -> None:
    def print_sources(result: object, /, *_: object, **__: object) -> object:
        if accelerator := supported_accelerator():
            ops = [op for op in report.ALL_OPS.values() if builders.is_ours_to_answer(op)]
            sources = table([(op.name, _source_of(op, accelerator)) for op in ops])
            print(
                f"ds_jit {ds_jit.__version__} is active. Its ops need no ninja, nvcc or compiler."
            )
            print(sources, end="\n\n")
        return result

    patching.amend(report, "op_report", print_sources)


def _source_of(builder: Any, accelerator: str) -> str:
    route, reason = decide(builder, accelerator)
    return f"{route.value}: {reason}" if reason else route.value
