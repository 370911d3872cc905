import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from ds_jit import UnavailableError, _machine
from ds_jit._cli import report
from ds_jit._cli.command import Commands, Outcome, add_command
from ds_jit._table import table
from ds_jit.deepspeed import communication, ops_by_name

Result = dict[str, Any]


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument(
        "--deepspeed", action="store_true", help="also train and resume a tiny model with DeepSpeed"
    )


def check(options: argparse.Namespace) -> Outcome:
    """Run every available op against a reference."""
    found = report.survey()
    results = [result for op in found["ops"] for result in _check_op(op)]
    results.append(_check_triton(found["triton"]["reason"]))
    if options.deepspeed:
        results.append(_check_deepspeed(found["deepspeed"]))
    statuses = [result["status"] for result in results]
    ok = "passed" in statuses and "failed" not in statuses
    causes = report.SharedCauses(each["reason"] for each in (found["gpu"], *results))
    machine = report.describe_machine(found, causes)
    rows = [(r["name"], r["device"], r["variant"], _verdict(r, causes)) for r in results]
    counts = ", ".join(f"{statuses.count(each)} {each}" for each in ("passed", "failed", "skipped"))
    text = f"{machine}\n\n{table(rows)}\n\n{counts}"
    return Outcome({"ok": ok, "checks": results, "report": found}, text, ok)


def _check_op(op: dict[str, Any]) -> Iterator[Result]:
    name, device = op["name"], op["device"]
    if op["origin"] == "deepspeed":
        yield _result(name, device, "from DeepSpeed's sources", *_check_from_sources(op))
        return
    if op["reason"]:
        # A GPU that torch can use and ds_jit cannot is a failure; having none is not.
        absent = op["reason"] == _machine.why_no_gpu()
        yield _result(name, device, "", "skipped" if absent else "failed", op["reason"])
        return
    from ds_jit._references import CASES, runner  # They import torch, which may be absent.

    for verdict in runner.judge(name, device, CASES[name](device)):
        yield _result(name, device, *verdict)


def _check_from_sources(op: dict[str, Any]) -> tuple[str, str | None]:
    """Lacking DeepSpeed or CUDA's headers is no failure, since ds_jit's own ops need neither."""
    if op["reason"]:
        return "skipped", op["reason"]
    from ds_jit._references import runner
    from ds_jit._references.from_sources import CASES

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
    what = ("Triton", "cuda", "a kernel")
    if reason:
        is_absent = find_spec("triton") is None or reason == _machine.why_no_gpu()
        return _result(*what, "skipped" if is_absent else "failed", reason)
    try:
        from ds_jit._references import triton_kernel

        triton_kernel.run_and_compare()
    except Exception as error:
        return _result(*what, "failed", f"{type(error).__name__}: {error}")
    return _result(*what, "passed")


def _check_deepspeed(version: str | None) -> Result:
    """In a process of its own, since DeepSpeed prints, and starts a process group."""
    what = ("DeepSpeed", "", "train and resume")
    if version is None:
        return _result(*what, "failed", "it is not installed; run `ds-jit install-deepspeed`")
    with tempfile.TemporaryDirectory() as folder:
        trial = subprocess.run(
            [sys.executable, "-m", "ds_jit.deepspeed.trial", folder],
            env={**os.environ, **communication.LOOPBACK},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    if trial.returncode == 0:
        return _result(*what, "passed")
    return _result(*what, "failed", "\n" + "\n".join(trial.stderr.splitlines()[-25:]))


def _result(name: str, device: str, variant: str, status: str, reason: str | None = None) -> Result:
    return {"name": name, "device": device, "variant": variant, "status": status, "reason": reason}


def _verdict(result: Result, causes: report.SharedCauses) -> str:
    status, reason = result["status"], result["reason"]
    return f"{status}: {causes.cite(reason)}" if reason else str(status)
