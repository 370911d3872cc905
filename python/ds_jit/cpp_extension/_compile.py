"""Compiles the parts of an extension in parallel."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from ds_jit import _core
from ds_jit._errors import CompileError


def fetch(units: list[_core.ExtensionUnit], after_each: Callable[[], object] = tuple) -> None:
    """Gets their host code from a cache, or compiles it."""

    def step(index: int) -> None:
        units[index].fetch()
        after_each()

    _run_all(step, len(units))


def fetch_and_check(
    units: list[_core.ExtensionUnit], paths: list[str], say: Callable[[str], object]
) -> None:
    """Also raises for errors in their device code."""
    cuda_paths = [path for path, unit in zip(paths, units, strict=True) if unit.is_cuda]
    may_compile = _core.settings()["may_compile"]
    new = [unit for unit in units if may_compile and unit.is_cuda and not unit.is_cached()]

    # The device's headers take as long as the host's, so one more step does them meanwhile.
    def fetch_host_code(index: int) -> None:
        if index == len(units):
            return _core.DeviceCode.prepare_to_check(new[0])
        say(f"host code of {paths[index]}")
        return units[index].fetch()

    _run_all(fetch_host_code, len(units) + bool(new))
    codes = _core.DeviceCode.of(units)
    # Relocatable files are one piece of code.
    names = cuda_paths if len(codes) == len(cuda_paths) else [", ".join(cuda_paths)] * len(codes)

    def check(index: int) -> None:
        say(f"device code of {names[index]}")
        codes[index].check()

    _run_all(check, len(codes))


def compile_kernels(jobs: list[_core.Job]) -> None:
    """Compiles the kernels among them, for the GPUs here."""
    jobs = [job for job in jobs if job.is_for_gpu]
    if not (jobs and _core.settings()["may_compile"]):
        return
    tasks = _core.plan([], [], jobs, [], _core.local_gpus())[0]
    work, pool = _core.Prewarm(tasks), ThreadPoolExecutor(max(_max_jobs(), 1))
    try:
        list(pool.map(work.run, range(len(tasks))))
    finally:
        work.cancel()
        pool.shutdown(cancel_futures=True)


def _max_jobs() -> int:
    return int(os.environ.get("MAX_JOBS", "").strip() or os.cpu_count() or 1)


def _run_all(step: Callable[[int], None], count: int) -> None:
    """Raises one CompileError for all the steps that fail."""
    errors: dict[int, CompileError] = {}

    def run(index: int) -> None:
        try:
            step(index)
        except CompileError as error:
            errors[index] = error

    # This thread takes the last step, so that it can be interrupted, and then any that still wait.
    helpers = min(_max_jobs(), count) - 1
    pool = ThreadPoolExecutor(max(helpers, 1))
    try:
        offered = {index: pool.submit(run, index) for index in range(count - 1) if helpers > 0}
        for index in reversed(range(count)):
            if index not in offered or offered[index].cancel():
                run(index)
            else:
                offered[index].result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if errors:
        raise CompileError(_joined([str(errors[index]) for index in sorted(errors)]))


def _joined(messages: list[str]) -> str:
    """Each is a heading, a log and a line of advice. What they have in common is given once."""
    causes, errors, advice = [], set(), []
    for message in messages:
        cause, _, last_line = message.rpartition("\n")
        advice.append(last_line)
        error = re.search(r"(?m)^.*\berror: .*$", cause)
        if error and error[0] in errors:
            cause = cause.partition("\n")[0] + " it has the same error"
        elif error:
            errors.add(error[0])
        causes.append(cause)
    return "\n".join([*filter(None, causes), *dict.fromkeys(advice)])
