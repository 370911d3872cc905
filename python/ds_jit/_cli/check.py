import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

from ds_jit import UnavailableError, _catalog, _machine
from ds_jit._cli import report
from ds_jit._cli.command import Commands, Outcome, add_command
from ds_jit._cli.display import Display
from ds_jit._terminal.table import widths_of
from ds_jit.deepspeed.adapters import communication
from ds_jit.deepspeed.ops import ops_by_name

Result = dict[str, Any]
_Subject = tuple[str, str, str]  # A name, a device and a variant.

_FROM_SOURCES = "from DeepSpeed's sources"
_TRITON = ("Triton", "cuda", "a kernel")
_DEEPSPEED = ("DeepSpeed", "", "train and resume")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument(
        "--deepspeed", action="store_true", help="also train and resume a tiny model with DeepSpeed"
    )


def check(options: argparse.Namespace) -> Outcome:
    """Run every available op against a reference."""
    display: Display = options.display
    found = report.survey(display)
    others: dict[_Subject, Callable[[], Result]] = {
        _TRITON: lambda: _check_triton(found["triton"]["reason"])
    }
    if options.deepspeed:
        others[_DEEPSPEED] = lambda: _check_deepspeed(found["deepspeed"])
    widths = widths_of([*others, *(cells for op in found["ops"] for cells in _subjects_of(op))])
    results: list[Result] = []

    def show(result: Result) -> None:
        results.append(result)
        status, reason = result["status"], result["reason"]
        verdict = f"{status}: {display.cite(reason)}" if reason else status
        display.row((result["name"], result["device"], result["variant"], verdict), widths)

    display.line()
    with display.bar("checking", len(found["ops"]) + len(others)) as progress:
        for op in found["ops"]:
            progress.set_postfix_str("{name} on {device}".format_map(op))
            for result in _check_op(op):
                show(result)
            progress.update()
        for (name, _, _), check_it in others.items():
            progress.set_postfix_str(name)
            show(check_it())
            progress.update()
    statuses = [result["status"] for result in results]
    ok = "passed" in statuses and "failed" not in statuses
    counts = ", ".join(f"{statuses.count(each)} {each}" for each in ("passed", "failed", "skipped"))
    return Outcome({"ok": ok, "checks": results, "report": found}, f"\n{counts}", ok)


def _subjects_of(op: dict[str, Any]) -> list[_Subject]:
    """The first cells of the rows that an op may get, which settle the widths in advance."""
    name, device = op["name"], op["device"]
    if op["origin"] == "deepspeed":
        return [(name, device, _FROM_SOURCES)]
    variants = [] if op["reason"] else _catalog.variants_of(name, device)
    return [(name, device, ""), *((name, device, variant) for variant, _ in variants)]


def _check_op(op: dict[str, Any]) -> Iterator[Result]:
    name, device = op["name"], op["device"]
    if op["origin"] == "deepspeed":
        yield _result(name, device, _FROM_SOURCES, *_check_from_sources(op))
        return
    if op["reason"]:
        # A GPU that torch can use and ds_jit cannot is a failure; having none is not.
        absent = op["reason"] == _machine.why_no_gpu()
        yield _result(name, device, "", "skipped" if absent else "failed", op["reason"])
        return
    from ds_jit._check import runner  # They import torch, which may be absent.
    from ds_jit._check.cases import CASES  # They import torch, which may be absent.

    for verdict in runner.judge(name, device, CASES[name](device)):
        yield _result(name, device, *verdict)


def _check_from_sources(op: dict[str, Any]) -> tuple[str, str | None]:
    """Lacking DeepSpeed or CUDA's headers is no failure, since ds_jit's own ops need neither."""
    if op["reason"]:
        return "skipped", op["reason"]
    from ds_jit._check import runner
    from ds_jit._check.cases.from_sources import CASES

    name = op["name"]
    try:
        ops_by_name.builder_of(name)
    except UnavailableError as error:
        return "skipped", str(error)
    with _native_output_hidden():
        failure = runner.first_failure(name, "cuda", CASES[name]("cuda"))
    return "failed" if failure else "passed", failure


@contextlib.contextmanager
def _native_output_hidden() -> Iterator[None]:
    """DeepSpeed's C++ prints, which would spoil the JSON."""
    original = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(original, 1)
        os.close(original)


def _check_triton(reason: str | None) -> Result:
    if reason:
        is_absent = find_spec("triton") is None or reason == _machine.why_no_gpu()
        return _result(*_TRITON, "skipped" if is_absent else "failed", reason)
    try:
        from ds_jit._check import triton_kernel

        triton_kernel.run_and_compare()
    except Exception as error:
        return _result(*_TRITON, "failed", f"{type(error).__name__}: {error}")
    return _result(*_TRITON, "passed")


def _check_deepspeed(version: str | None) -> Result:
    """In a process of its own, since DeepSpeed prints, and starts a process group."""
    if version is None:
        return _result(*_DEEPSPEED, "failed", "it is not installed; run `ds-jit install-deepspeed`")
    with tempfile.TemporaryDirectory() as folder:
        trial = subprocess.run(
            [sys.executable, "-m", "ds_jit.deepspeed.commands.trial", folder],
            env={**os.environ, **communication.LOOPBACK},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    if trial.returncode == 0:
        return _result(*_DEEPSPEED, "passed")
    return _result(*_DEEPSPEED, "failed", "\n" + "\n".join(trial.stderr.splitlines()[-25:]))


def _result(name: str, device: str, variant: str, status: str, reason: str | None = None) -> Result:
    return {"name": name, "device": device, "variant": variant, "status": status, "reason": reason}
