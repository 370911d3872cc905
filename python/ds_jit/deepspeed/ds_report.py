"""Adds to `ds_report` where each op comes from, or why it cannot be had."""

import functools
from types import ModuleType
from typing import Any

import ds_jit
from ds_jit._cli.command import table
from ds_jit.deepspeed import builders, toolchain
from ds_jit.deepspeed.accelerator import supported_accelerator


def patch(report: ModuleType) -> None:
    print_ops = report.op_report

    @functools.wraps(print_ops)
    def print_ops_and_sources(*args: Any, **kwargs: Any) -> None:
        print_ops(*args, **kwargs)
        if accelerator := supported_accelerator():
            print(
                f"ds_jit {ds_jit.__version__} is active. Its ops need no ninja, nvcc or compiler."
            )
            ops = [op for op in report.ALL_OPS.values() if builders.is_ours_to_answer(op)]
            print(table([(op.name, _source_of(op, accelerator)) for op in ops]), end="\n\n")

    report.op_report = print_ops_and_sources  # type: ignore[attr-defined]


def _source_of(builder: Any, accelerator: str) -> str:
    ours = builders.why_not_provided(builder.name, accelerator)
    if ours is None:
        return "from ds_jit"
    theirs = toolchain.why_deepspeed_cannot_load(builder, accelerator)
    return f"unavailable: {ours}, and {theirs}" if theirs else "left to DeepSpeed's own build"
