"""64 processes share one small cache while 1,000 of them are killed at random moments.

It fails on a wrong result, an error, a warning, a damaged file, or a process that hangs.
"""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import MutableSequence
from multiprocessing.process import BaseProcess

import torch

import ds_jit

PROCESSES, KILLS, KERNELS = 64, 1000, 200
HANG_SECONDS = 60
SOURCE = """
#include <ds_jit/kernel.h>
DS_JIT_KERNEL add(int64_t i, float* x) { x[i] += N + 1; }"""

context = multiprocessing.get_context("fork")
# One slot for each process and no lock, which a killed process would keep.
last_progress: MutableSequence[float] = context.RawArray("d", PROCESSES)
counts: dict[bool, MutableSequence[int]] = {
    compiled: context.RawArray("q", PROCESSES) for compiled in (True, False)
}


def work(slot: int, errors: int) -> None:
    os.nice(19)  # Or the process that kills would hardly get a turn.
    os.dup2(errors, sys.stderr.fileno())
    for number in random.SystemRandom().sample(range(KERNELS), KERNELS):
        x = torch.ones(100)
        ds_jit.Program(SOURCE, defines={"N": number}).kernel("add")[100](x)
        assert x.eq(2 + number).all(), f"wrong result from kernel {number}"
        counts[ds_jit.stats()["kernels"][-1]["compiled"]][slot] += 1
        last_progress[slot] = time.monotonic()


def start(slot: int, errors: int) -> BaseProcess:
    last_progress[slot] = time.monotonic()
    process = context.Process(target=work, args=(slot, errors), daemon=True)
    process.start()
    return process


def soak(errors: int) -> float:
    """Returns the longest time that a process was seen to make no progress."""
    processes = [start(slot, errors) for slot in range(PROCESSES)]
    kills, longest_stall = 0, 0.0
    while kills < KILLS:
        time.sleep(random.uniform(0, 0.2))
        longest_stall = max(longest_stall, time.monotonic() - min(last_progress))
        assert longest_stall < HANG_SECONDS, "a process hangs"
        random.choice(processes).kill()
        for slot, process in enumerate(processes):
            if not process.is_alive():
                assert process.exitcode in (0, -signal.SIGKILL), f"exit status {process.exitcode}"
                kills += process.exitcode == -signal.SIGKILL
                processes[slot] = start(slot, errors)
    for process in processes:
        process.kill()
        process.join()
    return longest_stall


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as messages:
        # Room for about half of the kernels, so that eviction and compiling never stop.
        os.environ.update(DS_JIT_CACHE_DIR=cache, DS_JIT_CACHE_MAX_SIZE="4M")
        began = time.monotonic()
        try:
            stall = soak(messages.fileno())
        finally:
            messages.seek(0)
            print(printed := messages.read(), end="", file=sys.stderr)
        assert not printed
        assert sum(counts[True]) > 0, "no process lived to compile a kernel"
        assert sum(counts[False]) > 0, "no process found a kernel in the cache"
        subprocess.run([sys.executable, "-m", "ds_jit", "cache", "verify"], check=True)
    print(
        f"{PROCESSES} processes, {KILLS} kills, {time.monotonic() - began:.0f} s: "
        f"{sum(counts[True])} compiles and {sum(counts[False])} hits, all right; "
        f"the longest stall was {stall:.1f} s"
    )
