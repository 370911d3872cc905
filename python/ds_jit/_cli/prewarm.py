import argparse
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from tqdm import tqdm

from ds_jit import Error, UnavailableError, _core
from ds_jit._cli import report
from ds_jit._cli.command import Commands, Outcome, add_command, counted, user_path
from ds_jit._cli.layers import describe_pack

# The first driver of each CUDA major release. It runs the cubins of the whole release.
_FIRST_DRIVERS = {11: 450, 12: 525, 13: 580}
_NO_GPU_TARGET = "No GPU kernels: there is no GPU here, and --arch names none."


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "prewarm", prewarm)
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument("--ops", **several, help="ops by name (default: all, unless --from)")
    parser.add_argument(
        "--arch",
        **several,
        help="GPUs, such as 8.0,9.0+PTX (default: TORCH_CUDA_ARCH_LIST, else those here)",
    )
    parser.add_argument(
        "--cpu",
        **several,
        metavar="LEVEL",
        help="CPU levels, such as x86-64-v3 (default: all; with --check, the one here)",
    )
    parser.add_argument(
        "--from",
        **several,
        dest="caches",
        type=user_path,
        metavar="CACHE",
        help="the kernels in this cache directory or pack, your own included",
    )
    parser.add_argument(
        "-o", "--output", type=user_path, metavar="FILE", help="(default: into the cache directory)"
    )
    parser.add_argument(
        "--check", action="store_true", help="compile nothing, and fail if anything is missing"
    )


def prewarm(options: argparse.Namespace) -> Outcome:
    """Compile kernels ahead of time into one pack. Needs no GPU, driver or torch."""
    ops = re.findall(r"[^\s,;]+", " ".join(options.ops or ()).lower().replace("-", "_"))
    if "all" in ops or not (ops or options.caches):
        ops = _core.op_names()
    gpus = _gpus(options.arch)
    cpus = _core.cpus(" ".join(options.cpu or ["native" if options.check else "all"]))
    tasks = _core.plan(ops, options.caches or [], gpus + cpus)
    if not tasks:
        raise ValueError(
            "there is no kernel for these targets; see --ops, --from, --arch and --cpu"
        )
    outcome = _check(tasks, options) if options.check else _compile(tasks, options)
    if not gpus and not options.arch:
        outcome.text += f"\n{_NO_GPU_TARGET}"
    return outcome


def _gpus(named: list[str] | None) -> list[_core.Machine]:
    text = " ".join(named) if named else os.environ.get("TORCH_CUDA_ARCH_LIST", "")
    if text.strip().lower() in ("", "native"):
        return _core.local_gpus()
    try:
        return _core.gpus(text)
    except ValueError as error:
        raise ValueError(f"{'--arch' if named else 'TORCH_CUDA_ARCH_LIST'}: {error}") from None


def _check(tasks: list[_core.Task], options: argparse.Namespace) -> Outcome:
    if options.output and not options.output.exists():
        raise Error(f"{options.output} does not exist; run `ds-jit prewarm` without --check")
    missing = [
        {"name": task.name, "target": task.target, "reason": reason}
        for task in tasks
        if (reason := task.why_cold(options.output))
    ]
    lines = ["missing: {name} for {target}. {reason}".format_map(each) for each in missing]
    lines.append(f"{len(tasks) - len(missing)} of {counted(len(tasks), 'kernel')} are ready.")
    data = {"ok": not missing, "kernels": len(tasks), "missing": missing}
    return Outcome(data, "\n".join(lines), ok=not missing)


def _compile(tasks: list[_core.Task], options: argparse.Namespace) -> Outcome:
    start = time.perf_counter()
    try:
        work = _core.Prewarm(tasks, options.output)
    except UnavailableError:
        _refuse_unknown_architectures(tasks)
        raise
    compiled, failures = _run_in_parallel(work, len(tasks))
    if len(failures) == len(tasks):
        raise Error(failures[0])
    pack = work.write()

    seconds = time.perf_counter() - start
    cached = len(tasks) - compiled - len(failures)
    drivers = _drivers_needed(work.targets_and_compilers())
    lines = [
        *failures,
        f"{counted(len(tasks), 'kernel')} for {', '.join(dict.fromkeys(t.target for t in tasks))}: "
        f"{compiled} compiled, {cached} cached, {len(failures)} failed, in {seconds:.1f} s.",
        describe_pack(pack),
        *(f"{target} needs {driver}." for target, driver in drivers.items()),
    ]
    counts = {"kernels": len(tasks), "compiled": compiled, "cached": cached, "failed": failures}
    data = {"ok": not failures, **counts, "pack": pack, "drivers": drivers, "seconds": seconds}
    return Outcome(data, "\n".join(lines), ok=not failures)


def _run_in_parallel(work: _core.Prewarm, count: int) -> tuple[int, list[str]]:
    """How many were compiled, and the errors. One kernel's error does not stop the others."""
    compiled, failures = 0, []
    threads = ThreadPoolExecutor()
    try:
        futures = [threads.submit(work.run, task) for task in range(count)]
        for future in tqdm(as_completed(futures), "prewarm", count, file=sys.stderr, unit="kernel"):
            try:
                compiled += future.result()
            except Error as error:
                failures.append(str(error))
    finally:
        threads.shutdown(cancel_futures=True)
    return compiled, sorted(failures)


def _refuse_unknown_architectures(tasks: list[_core.Task]) -> None:
    known = {level for nvrtc in report.nvrtcs() for level in nvrtc["architectures"]}
    for target in (task.target for task in tasks):
        match = re.match(r"(?:sm|compute)_(\d+)", target)
        if known and match and int(match[1]) not in known:
            choices = ", ".join(f"{level / 10}" for level in sorted(known))
            raise ValueError(
                f"no NVRTC here knows {target}; choose from {choices}, or set DS_JIT_NVRTC to "
                "another release"
            )


def _drivers_needed(targets_and_compilers: set[tuple[str, str]]) -> dict[str, str]:
    needs = {}
    for target, compiler in sorted(targets_and_compilers):
        release = compiler.removeprefix("nvrtc-")
        if target.startswith("compute_"):
            needs[target] = f"a driver for CUDA {release} or later"
        elif target.startswith("sm_"):
            major = int(release.partition(".")[0])
            number = f" ({_FIRST_DRIVERS[major]} or later)" if major in _FIRST_DRIVERS else ""
            needs[target] = f"a driver for CUDA {major}{number}"
    return needs
