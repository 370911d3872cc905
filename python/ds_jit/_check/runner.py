"""Runs an op's cases, and judges each declared variant by the cases that really launched it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch

from ds_jit import _catalog, _core
from ds_jit._check.case import Case


class Verdict(NamedTuple):
    variant: str  # It is empty if the verdict is on the op as a whole.
    status: Literal["passed", "failed", "skipped"]
    reason: str | None = None


@dataclass(frozen=True)
class _Run:
    launched: set[int]  # These are positions in the op's list of variants.
    failure: str | None


def judge(op: str, device: str, cases: Sequence[Case]) -> list[Verdict]:
    """There is one verdict for each variant, and one more if a failure belongs to none of them."""
    architecture = _architecture_of(device)
    runs = [_run(case, op, device) for case in cases if case.least_architecture <= architecture]
    stray_failures = [run.failure for run in runs if run.failure and not run.launched]

    verdicts = []
    are_strays_reported = False
    for position, (variant, least) in enumerate(_catalog.variants_of(op, device)):
        launchers = [run for run in runs if position in run.launched]
        if failures := [run.failure for run in launchers if run.failure]:
            verdicts.append(Verdict(variant, "failed", failures[0]))
        elif launchers:
            verdicts.append(Verdict(variant, "passed"))
        elif least > architecture:
            reason = f"it needs compute capability {least // 10}.{least % 10}"
            verdicts.append(Verdict(variant, "skipped", reason))
        else:
            # A kernel that does not compile is never launched, and its error is such a stray.
            reason = "; ".join(["no case launched it", *stray_failures[:1]])
            verdicts.append(Verdict(variant, "failed", reason))
            are_strays_reported = True

    if stray_failures and not are_strays_reported:
        return [*verdicts, Verdict("", "failed", stray_failures[0])]
    return verdicts or [Verdict("", "passed") if runs else Verdict("", "failed", "no case ran")]


def first_failure(op: str, device: str, cases: Sequence[Case]) -> str | None:
    """For an op that declares no variants."""
    architecture = _architecture_of(device)
    failures = (_failure_of(case, op) for case in cases if case.least_architecture <= architecture)
    return next(filter(None, failures), None)


def _failure_of(case: Case, op: str) -> str | None:
    try:
        case.run(_catalog.load(op))
    except Exception as error:
        return f"{case.name}: {str(error) or type(error).__name__}"
    return None


def _run(case: Case, op: str, device: str) -> _Run:
    before = _core.op_launch_counts(op, device)
    failure = _failure_of(case, op)
    counts = zip(before, _core.op_launch_counts(op, device), strict=True)
    return _Run({position for position, (old, new) in enumerate(counts) if new > old}, failure)


def _architecture_of(device: str) -> int:
    major, minor = torch.cuda.get_device_capability() if device == "cuda" else (0, 0)
    return 10 * major + minor
