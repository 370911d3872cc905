"""The tests' own children survive a gloo worker that is late at exit."""

import re

import pytest

from support import PROGRAMS, python

LATE_WORKER = """
    import os, threading, time, torch, torch.distributed as dist
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    group, freed_by = dist.group.WORLD, []

    class Slow:
        def __del__(self):
            freed_by.append(threading.get_native_id())
            if freed_by[-1] != os.getpid():
                for _ in range(1000):
                    time.sleep(0.001)
                print("freed", flush=True)

    while set(freed_by) <= {os.getpid()}:  # Until a worker is the last to hold a tensor.
        tensor, count = torch.ones(1 << 20), len(freed_by)
        tensor.slow = Slow()
        dist.all_reduce(tensor, async_op=True)
        del tensor
        while len(freed_by) == count:
            time.sleep(0.001)
    dist.destroy_process_group()
"""


@pytest.mark.linux
def test_exit_waits_for_a_worker_that_is_freeing_a_tensor():
    assert python(LATE_WORKER, timeout=120).stdout.endswith("freed\n")


def test_every_program_that_starts_a_process_group_waits():
    starts = r"init_(process_group|distributed)|\.initialize\(|_hf_engine|nvme_training|Trainer\("
    is_safe = r"import gloo_exit|run_on_ranks|fork_rank"  # Forked ranks never shut Python down.
    sources = {path.name: path.read_text() for path in PROGRAMS.glob("*.py")}
    starting = [name for name, source in sources.items() if re.search(starts, source)]
    assert [name for name in starting if not re.search(is_safe, sources[name])] == []
