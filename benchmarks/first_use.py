"""Time and memory from loading an op to the end of its first step, each in a new process.

The clock starts after torch (and, for the peer, DeepSpeed) is imported and CUDA is started.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from peers import deepspeed_op
from results import OURS, record

RUNS = 3


def first_step(name: str, peer: bool) -> None:
    import torch

    if peer:
        import deepspeed  # noqa: F401
    else:
        import ds_jit
    on_gpu = name != "cpu_adam" and torch.cuda.is_available()
    g, p, m, v = torch.rand(4, 1000, device="cuda" if on_gpu else "cpu")
    flag = p.new_zeros(1, dtype=torch.int32)
    halves = p.half()
    p.sum().item()
    print("ready", flush=True)
    input()

    start = time.perf_counter()
    op = deepspeed_op(name) if peer else ds_jit.load(name)
    if name == "cpu_adam":
        op.create_adam(0, 1e-3, 0.9, 0.999, 1e-8, 0.0, True, False)
        op.adam_update(0, 1, 1e-3, 0.9, 0.999, 1e-8, 0.0, True, p, g, m, v)
    elif name == "quantizer":
        op.dequantize(*op.quantize(halves, 5, 8, op.Symmetric), 5, 8, op.Symmetric)
    else:
        op.multi_tensor_adam(
            65536, flag, [[g], [p], [m], [v]], 1e-3, 0.9, 0.999, 1e-8, 1, 1, 1, 0.0
        )
    if on_gpu:
        torch.cuda.synchronize()
    print(json.dumps(time.perf_counter() - start), flush=True)
    os._exit(0)


def memory_of(process: psutil.Process) -> int:
    """With its descendants, except those that are still a copy of it on their way to exec."""
    total = 0
    with contextlib.suppress(psutil.Error):
        total = process.memory_info().rss
        for child in process.children(recursive=True):
            total += child.memory_info().rss if child.cmdline() != process.cmdline() else 0
    return total


def measure(name: str, peer: bool, env: dict[str, str], watch: bool = False) -> tuple[float, int]:
    command = [sys.executable, __file__, "--child", name, *(["--peer"] if peer else [])]
    return measure_program(command, env, watch * (0.05 if peer else 0.001))


def measure_program(command: list[str], env: dict[str, str], interval: float) -> tuple[float, int]:
    """The seconds that it prints, and its peak of extra memory unless `interval` is 0."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=os.environ | env, stdin=pipe, stdout=pipe, text=True
    ) as child:
        assert child.stdin
        assert child.stdout
        next(line for line in child.stdout if line == "ready\n")
        process = psutil.Process(child.pid)
        before = peak = memory_of(process)
        print(file=child.stdin, flush=True)
        while interval and child.poll() is None:
            peak = max(peak, memory_of(process))
            time.sleep(interval)
        return json.loads(child.stdout.read().splitlines()[-1]), peak - before


def compare(name: str, scratch: Path) -> None:
    def ours(run: int, watch: bool = False) -> tuple[float, int]:
        # The default directory, so that finding it is part of the time.
        home = {"XDG_CACHE_HOME": str(scratch / f"{name}{run}"), "DS_JIT_CACHE_DIR": ""}
        return measure(name, False, home, watch)

    memory = ours(-1, watch=True)[1]
    cold = statistics.median(ours(run)[0] for run in range(RUNS))
    warm = statistics.median(ours(0)[0] for _ in range(RUNS))

    builds = {"TORCH_EXTENSIONS_DIR": str(scratch / "peers")}
    peer_cold, peer_memory = measure(name, True, builds, watch=True)
    peer_warm = statistics.median(measure(name, True, builds)[0] for _ in range(3))
    record("First use", f"`{name}`, empty cache", {OURS: cold, "DeepSpeed": peer_cold})
    record("First use", f"`{name}`, from the cache", {OURS: warm, "DeepSpeed": peer_warm})
    record("First use", f"`{name}`, memory", {OURS: memory, "DeepSpeed": peer_memory}, "bytes")


def import_time() -> float:
    code = "import time; t = time.perf_counter(); import ds_jit; print(time.perf_counter() - t)"
    runs = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(21))
    return statistics.median(map(float, runs))


def prewarm_time(scratch: Path) -> float:
    command = [sys.executable, "-m", "ds_jit", "prewarm", "--arch=9.0"]
    start = time.perf_counter()
    env = {**os.environ, "DS_JIT_CACHE_DIR": str(scratch / "prewarm")}
    subprocess.run(command, env=env, check=True, capture_output=True)
    return time.perf_counter() - start


def startup_hook_time() -> float:
    """What the line that `ds-jit enable` writes costs a Python that never looks for DeepSpeed."""
    from ds_jit._cli.enable import hook_text

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "hook.pth").write_text(hook_text())
        code = (
            "import site, sys, time; t = time.perf_counter(); site.addsitedir(sys.argv[1]);"
            "print(time.perf_counter() - t)"
        )
        runs = (subprocess.check_output([sys.executable, "-c", code, folder]) for _ in range(21))
        return statistics.median(map(float, runs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("ops", nargs="*", default=["cpu_adam", "fused_adam"], help="or quantizer")
    options = parser.parse_args()
    if options.child:
        first_step(options.child, options.peer)
    with tempfile.TemporaryDirectory() as scratch:
        for op in options.ops:
            compare(op, Path(scratch))
        if "cpu_adam" in options.ops:
            record("Start", "`import ds_jit`", {OURS: import_time()})
            record("Start", "What `ds-jit enable` adds to any Python", {OURS: startup_hook_time()})
            title = "`ds-jit prewarm` of every kernel, for one GPU and four CPU levels"
            record("Start", title, {OURS: prewarm_time(Path(scratch))})
