"""DeepSpeed's shared-memory all-reduce. The jobs with real ranks are in programs/all_reduce.py."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ds_jit
from environments import ON_CPU
from support import PROGRAMS, printed_json, run, without_toolchain

JOBS = """
    sums_of_2 sums_of_3 sums_of_5 special_values layouts other_reductions compiled one_core
    two_jobs_at_once one_rank restart only_one_rank_starts_deepspeed without_the_routing_patch
    be_on_another_machine be_in_another_container have_no_memory lack_the_op
    killed_peer every_rank_killed interrupted absent_peer different_tensors forked_child
    gradients groups_in_another_order groups_without_shared_memory
""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def faults():
    """With no compiler, and a /dev/shm in which nothing can be left behind."""
    read_only = ["sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"', "sh"]
    program = [sys.executable, PROGRAMS / "all_reduce.py"]
    found = printed_json(run(*without_toolchain(), *read_only, *program, env=ON_CPU))
    assert sorted(found) == sorted(JOBS)
    return found


@pytest.mark.linux
@pytest.mark.xdist_group("all_reduce")
@pytest.mark.parametrize("job", JOBS)
def test_a_job_of_real_ranks(faults, job):
    assert not faults[job], "\n".join(faults[job])


def communicators(count, timeout=60):
    """Each claims another number of threads, so they must agree on the size of a round."""
    op = ds_jit.load("deepspeed_shm_comm")
    ranks = [op._Communicator(rank, 3 + 20 * rank, timeout) for rank in range(count)]
    for rank in ranks:
        rank.connect([each.address() for each in ranks])
    return ranks


@pytest.mark.parametrize("count", [2, 3])
def test_rounds_never_overwrite_what_a_slower_rank_still_reads(count):
    sizes = torch.empty(100).uniform_(8, 20).exp2().int().tolist()  # For one round, two and more.

    def reduce_all(number, rank):
        for call, size in enumerate(sizes):
            tensor = torch.full((size,), float(call + number))
            rank.all_reduce(tensor)
            assert (tensor == count * call + sum(range(count))).all()
            assert tensor._version > 0

    with ThreadPoolExecutor(count) as threads:
        list(threads.map(reduce_all, range(count), communicators(count)))


def test_two_threads_of_one_rank_are_refused():
    first, _second = communicators(2, timeout=1)
    with ThreadPoolExecutor(2) as threads:
        calls = [threads.submit(first.all_reduce, torch.ones(1)) for _ in range(2)]
    assert sum("two threads are in an all-reduce" in str(call.exception()) for call in calls) == 1


def test_a_tensor_that_the_kernel_cannot_take_is_refused_and_costs_no_round():
    (rank,) = communicators(1)
    for tensor in (torch.ones(4).double(), torch.ones(4)[::2]):
        with pytest.raises(ValueError, match="must be contiguous, on the CPU, and float32"):
            rank.all_reduce(tensor)
    rank.all_reduce(ones := torch.ones(4))
    assert ones.tolist() == [1] * 4


def test_the_address_of_memory_that_is_gone_is_refused():
    op = ds_jit.load("deepspeed_shm_comm")
    gone = op._Communicator(1, 1, 60).address()
    rank = op._Communicator(0, 1, 60)  # On Linux it gets the same descriptor.
    with pytest.raises(ds_jit.UnavailableError, match="rank 0 cannot open the memory of rank 1"):
        rank.connect([rank.address(), gone])
