"""Runs scenarios on several ranks. Those on the CPU are forked, to import packages only once."""

import json
import os
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist

from environments import free_port


def run_on_ranks(scenarios, ranks, backend="gloo"):
    """Gives each scenario a folder that the ranks share, and prints the seconds that each took."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = (scenarios, ranks, backend, Path(folder), free_port())
        method = "spawn" if backend == "nccl" else "fork"
        torch.multiprocessing.start_processes(_run, arguments, ranks, start_method=method)


def _run(rank, scenarios, ranks, backend, folder, port):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), GLOO_SOCKET_IFNAME="lo")
    os.environ.update(WORLD_SIZE=str(ranks), LOCAL_WORLD_SIZE=str(ranks))
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    torch.set_num_threads(1)
    if backend == "nccl":
        torch.cuda.set_device(rank)
    dist.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=ranks)
    seconds = {}
    for scenario in scenarios:
        start = time.monotonic()
        scenario(folder / scenario.__name__)
        dist.barrier()
        seconds[scenario.__name__] = round(time.monotonic() - start, 1)
    if rank == 0:
        print("\n" + json.dumps(seconds), flush=True)
    dist.barrier()
    os._exit(0)  # Gloo's threads can abort Python as it shuts down.
