"""Triton's first launch and its launches' host time, with gcc's modules and with ds_jit's."""

import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any
from unittest import mock

import torch
import triton
import triton.language as tl

import ds_jit
from results import record
from timing import Step, median_times, repeat

ROUNDS, LAUNCHES = 3, 200
WITHOUT_COMPILER = {"CC": "/nonexistent"}


def add_one(values, block: tl.constexpr):  # type: ignore[no-untyped-def]
    at = values + tl.arange(0, block)
    tl.store(at, tl.load(at) + 1)


def first_launch() -> None:
    """CUDA has started already, and every cache is empty."""
    values = torch.zeros(64, device="cuda")
    start = time.perf_counter()
    triton.jit(add_one)[(1,)](values, 64)
    assert values.eq(1).all()
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, ds_jit.stats()["compiled"] > 0]))


def first_launches() -> None:
    times: dict[str, list[float]] = {"gcc": [], "ds_jit": []}
    for name in [*times] * ROUNDS:
        with tempfile.TemporaryDirectory() as empty:
            caches = {"TRITON_CACHE_DIR": f"{empty}/triton", "DS_JIT_CACHE_DIR": f"{empty}/ds_jit"}
            env = {**os.environ, **caches, **(WITHOUT_COMPILER if name == "ds_jit" else {})}
            output = subprocess.check_output([sys.executable, __file__, "first"], env=env)
        seconds, is_ours = json.loads(output)
        assert is_ours == (name == "ds_jit")
        times[name].append(seconds)
    medians = {name: statistics.median(each) for name, each in times.items()}
    record("Triton's modules", "The first launch", medians)


def launcher(environment: dict[str, str]) -> Any:
    """A kernel keeps the modules of the driver under which it was first launched."""
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, environment):
        os.environ["TRITON_CACHE_DIR"] = empty
        getattr(getattr(triton.runtime.build, "_find_compiler", None), "cache_clear", int)()
        triton.runtime.driver.set_active(triton.backends.backends["nvidia"].driver())
        launch = functools.partial(triton.jit(add_one)[(1,)], torch.zeros(64, device="cuda"), 64)
        launch()
    return launch


def host_times() -> None:
    launches = {"gcc": launcher({})}
    assert not ds_jit.stats()["kernels"]
    launches["ds_jit"] = launcher(WITHOUT_COMPILER)
    assert ds_jit.stats()["kernels"]
    steps: dict[str, Step] = {
        name: functools.partial(repeat, LAUNCHES, each) for name, each in launches.items()
    }
    times = median_times(steps, rounds=500, wait=False)
    record("Triton's modules", "A later one", {who: each / LAUNCHES for who, each in times.items()})


if __name__ == "__main__":
    if sys.argv[1:] == ["first"]:
        first_launch()
    else:
        first_launches()
        host_times()
