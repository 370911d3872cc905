"""deepspeed.comm.inference_all_reduce between CPU ranks, beside gloo and DeepSpeed's own build.

Each contestant is a job of its own. They take turns, and each figure is the median of those turns.
"""

import argparse
import contextlib
import math
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection

import psutil

from results import record

CORES = psutil.Process().cpu_affinity()
CONTESTANTS = ("ds_jit", "DeepSpeed", "gloo")
DTYPES = ("float32", "bfloat16")
# The calls in a turn, by the tensor's KiB. Short turns fit between other processes' time slices.
CALLS = {8: 40, 2048: 4, 32768: 1}

Job = list[Connection]


def serve(contestant: str, rank: int, environment: dict[str, str], parent: Connection) -> None:
    """One rank. It answers each request with the seconds that one all-reduce took."""
    os.environ.update(environment, RANK=str(rank), LOCAL_RANK=str(rank))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if contestant != "gloo":  # Binding would slow gloo down, since it has threads of its own.
        threads = int(environment["OMP_NUM_THREADS"])
        first = rank * threads % len(CORES)
        psutil.Process().cpu_affinity(CORES[first : first + threads])
    if contestant == "ds_jit":
        import ds_jit  # noqa: F401
    import deepspeed
    import torch
    import torch.distributed as dist

    ranks = int(environment["WORLD_SIZE"])
    dist.init_process_group("gloo", environment["STORE"], rank=rank, world_size=ranks)
    dist.barrier()
    start = time.perf_counter()
    if contestant != "gloo":
        deepspeed.init_distributed()
        assert hasattr(torch.ops.deepspeed, "inference_all_reduce_"), "the op was not loaded"
    reduce = dist.all_reduce if contestant == "gloo" else deepspeed.comm.inference_all_reduce
    reduce(ones := torch.ones(1000))
    parent.send(time.perf_counter() - start)
    assert (ones == ranks).all()

    while request := parent.recv():
        dtype, kibibytes, calls = request
        tensor = torch.zeros(1024 * kibibytes, dtype=torch.uint8).view(getattr(torch, dtype))
        reduce(tensor)  # It also lines the ranks up.
        start = time.perf_counter()
        for _ in range(calls):
            reduce(tensor)
        parent.send((time.perf_counter() - start) / calls)
    os._exit(0)  # Gloo's threads can abort Python as it shuts down.


@contextlib.contextmanager
def job_of(contestant: str, ranks: int, threads: int, builds: str) -> Iterator[Job]:
    spawn, pipes = multiprocessing.get_context("spawn"), []
    with tempfile.TemporaryDirectory() as folder:
        name = os.path.basename(folder)  # DeepSpeed names its memory after the address.
        environment = {
            **dict.fromkeys(("WORLD_SIZE", "LOCAL_SIZE"), str(ranks)),
            **dict.fromkeys(("DS_JIT_CACHE_DIR", "TORCH_EXTENSIONS_DIR"), builds),
            "DS_JIT_DISABLE": "0" if contestant == "ds_jit" else "1",
            "DS_ACCELERATOR": "cpu",
            "OMP_NUM_THREADS": str(threads),
            "TORCH_NO_COMPILER_WRAPPER": "1",  # Or ccache would answer for a first build.
            "MASTER_ADDR": name,
            "STORE": f"file://{folder}/store",
        }
        for rank in range(ranks):
            ours, theirs = spawn.Pipe()
            spawn.Process(target=serve, args=(contestant, rank, environment, theirs)).start()
            theirs.close()  # So that a rank that dies ends the wait for it.
            pipes.append(ours)
        try:
            yield pipes
        finally:
            for leftover in os.listdir("/dev/shm"):  # DeepSpeed's build never removes its memory.
                if name in leftover:
                    os.remove(f"/dev/shm/{leftover}")
            for pipe in pipes:
                pipe.send(None)


def slowest_rank(job: Job) -> float:
    return float(max(pipe.recv() for pipe in job))


def time_turn(job: Job, dtype: str, kibibytes: int) -> float:
    for pipe in job:
        pipe.send((dtype, kibibytes, CALLS[kibibytes]))
    return slowest_rank(job)


def compare(jobs: dict[str, Job], dtype: str, kibibytes: int, turns: int) -> dict[str, float]:
    times: dict[str, list[float]] = {who: [] for who in jobs}
    for _ in range(turns):
        for who, job in jobs.items():
            times[who].append(time_turn(job, dtype, kibibytes))
    return {who: statistics.median(each) for who, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4])
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--builds", help="a folder that keeps both contestants' builds")
    options = parser.parse_args()
    cores = len(CORES)
    with tempfile.TemporaryDirectory() as scratch:
        builds = options.builds or scratch
        for ranks in options.ranks:
            threads, is_empty = max(1, cores // ranks), not os.listdir(builds)
            # DeepSpeed's build takes several time slices for each call if ranks share a core.
            turns = options.turns if ranks <= cores else math.ceil(options.turns / 10)
            with contextlib.ExitStack() as stack:
                jobs, first_uses = {}, {}
                for who in CONTESTANTS:
                    jobs[who] = stack.enter_context(job_of(who, ranks, threads, builds))
                    first_uses[who] = slowest_rank(jobs[who])
                del first_uses["gloo"]  # It has started before the clock.
                cache = "empty cache" if is_empty else "from the cache"
                record("All-reduce", f"{ranks} ranks, first use, {cache}", first_uses)
                for dtype in DTYPES:
                    for kibibytes in CALLS:
                        figures = compare(jobs, dtype, kibibytes, turns)
                        record("All-reduce", f"{ranks} ranks, {dtype}, {kibibytes:,} KiB", figures)


if __name__ == "__main__":
    main()
