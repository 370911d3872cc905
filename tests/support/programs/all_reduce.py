"""Runs the named jobs of DeepSpeed's shared-memory all-reduce, and prints what went wrong in each.

The ranks are forked, so that DeepSpeed is imported only once. They avoid torch.testing, whose
imports would take each of them seconds.
"""

import contextlib
import gc
import json
import os
import re
import resource
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
import warnings
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import ds_jit
from ds_jit import _collectives, _core
from ds_jit._hook import skipped
from ds_jit.deepspeed.patches import PATCHES

import deepspeed  # isort: skip
from deepspeed.comm import ReduceOp, inference_all_reduce  # isort: skip

OP = "deepspeed_shm_comm"
DTYPES = (torch.float32, torch.bfloat16, torch.float16)
# In elements. For some dtype, each is the edge of a strip, a tile, an algorithm or a buffer.
EDGES = (64, 2**12, 2**13, 2**14, 2**15, 2**16, 2**17)
SIZES = (0, 1, 7, *(edge + step for edge in EDGES for step in (-1, 0, 1)), 2**18 + 2**15 + 3)


class Rank:
    def __init__(self, number, size, folder):
        self.number, self.size, self.folder = number, size, folder

    def start(self, seconds=120):
        os.environ.update(WORLD_SIZE=str(self.size), RANK=str(self.number))
        deepspeed.init_distributed(
            auto_mpi_discovery=False,
            init_method=f"file://{self.folder}/store",
            rank=self.number,
            world_size=self.size,
            timeout=timedelta(seconds=seconds),
        )

    def connect(self):
        self.start()
        assert sums_through_shared_memory()

    def announce(self, event, text=""):
        (self.folder / f"{event}.new").write_text(text)
        (self.folder / f"{event}.new").rename(self.folder / event)

    def wait_for(self, event):
        while not (self.folder / event).exists():
            time.sleep(0.01)
        return (self.folder / event).read_text()


def launches():
    return sum(_core.op_launch_counts(OP, "cpu"))


def terms_of(*shape, dtype=torch.float32):
    """Every rank's tensor. The ranks draw the same numbers."""
    return torch.randn(dist.get_world_size(), *shape).mul(8).to(dtype)


def sums_through_shared_memory(reduce=inference_all_reduce):
    """Checks one sum, and says which way it went."""
    terms, before = terms_of(300), launches()
    tensor = terms[dist.get_rank()].clone()
    reduce(tensor)
    assert tensor.double().allclose(terms.double().sum(0), rtol=0, atol=1e-4)
    return launches() > before


def shared_memories(process="self"):
    return set(re.findall(r"memfd:ds_jit-\w+", Path(f"/proc/{process}/maps").read_text()))


def sums(rank):
    rank.start()
    for dtype in DTYPES:
        every_term = terms_of(max(SIZES), dtype=dtype)
        exact, magnitude = every_term.double().sum(0), every_term.double().abs().sum(0)
        bound = exact.abs() * torch.finfo(dtype).eps / 2 + magnitude * rank.size * 2**-24
        in_rank_order = sum(every_term.float()).to(dtype)
        for size in reversed(SIZES):  # The first call, which connects, is then a large one.
            start = 1 + rank.number  # So the view is unaligned, and differently on each rank.
            padded = torch.full((start + size + 70,), 3, dtype=dtype)
            tensor = padded[start : start + size].copy_(every_term[rank.number, :size])
            assert inference_all_reduce(tensor) is tensor
            assert ((tensor.double() - exact[:size]).abs() <= bound[:size]).all(), (dtype, size)
            assert torch.equal(tensor, in_rank_order[:size]), (dtype, size)
            assert (padded[:start] == 3).all()
            assert (padded[start + size :] == 3).all()
    assert all(_core.op_launch_counts(OP, "cpu"))


def special_values(rank):
    rank.start()
    inf, nan = torch.inf, torch.nan
    for dtype in DTYPES:
        tiny = torch.finfo(dtype).tiny / 4
        terms = [[inf, inf, nan, -0.0, tiny, 6e4], [1, -inf, 1, -0.0, tiny, 6e4]]
        terms = torch.tensor([*terms, [1, 1, 1, -0.0, tiny, -6e4]], dtype=dtype).repeat(1, 15)
        tensor = inference_all_reduce(terms[rank.number].clone())
        expected = terms.double().sum(0).to(dtype)
        assert tensor.allclose(expected, rtol=0, atol=0, equal_nan=True)
        assert tensor[3::6].signbit().all()


def layouts(rank):
    rank.connect()
    views = (torch.t, lambda x: x[:, 1::2], lambda x: x[2, 3], lambda x: x.view(*[1] * 9, -1))
    for dtype in (torch.bfloat16, torch.int64):
        for view in views:
            terms = terms_of(6, 10).round().to(dtype)
            whole, expected = terms[rank.number].clone(), terms[rank.number].clone()
            view(expected).copy_(view(terms.sum(0)))
            if rank.number == 0:  # The ranks need not agree on the layout.
                view(whole).copy_(inference_all_reduce(view(whole).contiguous()))
            else:
                inference_all_reduce(view(whole))
            assert torch.equal(whole, expected)
    with torch.inference_mode():
        assert sums_through_shared_memory()
    ones = torch.ones(3)
    assert torch.ops.deepspeed.inference_all_reduce(ones).tolist() == [rank.size] * 3
    assert ones.tolist() == [1] * 3


def other_reductions(rank):
    rank.connect()
    before = launches()
    for dtype in (torch.float64, torch.int32, torch.int64, torch.complex64):
        terms = terms_of(50).round().to(dtype)
        assert torch.equal(inference_all_reduce(terms[rank.number].clone()), terms.sum(0).to(dtype))
    terms = terms_of(5, 10).round()
    for op, formula in (("MAX", torch.amax), ("MIN", torch.amin), ("PRODUCT", torch.prod)):
        tensor = inference_all_reduce(terms[rank.number].clone().t(), ReduceOp[op])
        assert torch.equal(tensor, formula(terms, 0).t())
    sparse = inference_all_reduce(terms[rank.number].to_sparse())
    assert torch.equal(sparse.to_dense(), terms.sum(0))

    for members in ([0, 1], [2, 3], [1]):
        tensor = terms[rank.number].clone()
        inference_all_reduce(tensor, group=dist.new_group(members))
        summed = members if rank.number in members else [rank.number]
        assert torch.equal(tensor, terms[summed].sum(0))
    assert launches() == before
    everyone = dist.new_group(range(rank.size))
    assert sums_through_shared_memory(partial(inference_all_reduce, group=everyone))


def compiled(rank):
    rank.start()
    everyone = dist.new_group(range(rank.size))

    @torch.compile(backend="aot_eager", fullgraph=True)
    def layer(x):
        y = (2 * x).t()
        inference_all_reduce(y, group=everyone)
        inference_all_reduce(x)
        return y + 1

    terms = terms_of(3, 4).round()
    x = terms[rank.number].clone()
    assert torch.equal(layer(x), 2 * terms.sum(0).t() + 1)
    assert torch.equal(x, terms.sum(0))
    assert launches() == 2


def gradients(rank):
    """The first call connects, and float64 goes through gloo."""
    rank.start()
    warnings.simplefilter("error", UserWarning)

    def in_place(x):
        y = (2 * x).t()
        inference_all_reduce(y)
        return y.t()

    def out_of_place(x):
        return torch.ops.deepspeed.inference_all_reduce(2 * x)

    for layer in (in_place, out_of_place, torch.compile(in_place, backend="aot_eager")):
        for dtype in (torch.float32, torch.float64):
            terms = terms_of(3, 4, dtype=dtype).round()
            x = terms[rank.number].clone().requires_grad_()
            layer(x).square().sum().backward()
            assert torch.equal(x.grad, 8 * terms.sum(0))


def groups_in_another_order(rank):
    rank.connect()
    inference_all_reduce(torch.ones(1), group=dist.group.WORLD if rank.number else None)
    groups = [dist.new_group([0, 1]), dist.new_group([0, 1])]
    with pytest.raises(ds_jit.Error, match="all-reduces of different process groups"):
        inference_all_reduce(torch.ones(1), group=groups[rank.number])


def groups_without_shared_memory(rank):
    """Each call must then use its own group, as that of a rank without the op does."""
    if rank.number == 1:
        lack_the_op()
    rank.start(seconds=20)
    reduce = partial(inference_all_reduce, group=dist.new_group([0, 1]))
    assert not sums_through_shared_memory(reduce)
    assert not sums_through_shared_memory(reduce)


def one_core(rank):
    """A rank that spun would hold the core for a time slice, of milliseconds, in every call."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    rank.connect()
    tensor, calls, start = torch.empty(100), 500, time.process_time()
    for call in range(calls):
        assert inference_all_reduce(tensor.fill_(call))[-1] == rank.size * call
    assert (time.process_time() - start) / calls < 500e-6


def two_jobs_at_once(rank):
    """Four processes, with the same address and port, make up two jobs."""
    job, number = divmod(rank.number, 2)
    (rank.folder / str(job)).mkdir(exist_ok=True)
    Rank(number, 2, rank.folder / str(job)).connect()
    rank.announce(f"connected {rank.number}")
    rank.wait_for(f"connected {3 - rank.number}")
    for _ in range(200):
        assert inference_all_reduce(torch.full((9,), 1.0 + job)).tolist() == [2 + 2 * job] * 9


def one_rank(rank):
    rank.start()
    ds_jit.load(OP).initialize(1, 0)
    assert torch.ops.deepspeed.inference_all_reduce_(torch.ones(2)).tolist() == [1, 1]
    assert not shared_memories()
    with pytest.raises(ValueError, match="this is rank 0 of 1, not rank 1 of 2"):
        ds_jit.load(OP).initialize(2, 1)


def restart(rank):
    """DeepSpeed does not initialise the op again when the process group is replaced."""
    rank.connect()
    assert len(shared_memories()) == 3
    dist.barrier()
    deepspeed.comm.destroy_process_group()
    gc.collect()
    assert not shared_memories()
    if rank.number > 0:
        store = f"file://{rank.folder}/second store"
        dist.init_process_group("gloo", store, rank=2 - rank.number, world_size=2)
        assert sums_through_shared_memory()


def falls_back(sabotage, rank):
    if rank.number == 1:
        sabotage()
    rank.start()
    assert not sums_through_shared_memory()
    assert not sums_through_shared_memory()
    assert not shared_memories()


def be_on_another_machine():
    socket.gethostname = lambda: "elsewhere"


def be_in_another_container():
    """There, the same process IDs and descriptors belong to other files."""
    offer_of = _collectives._offer_of
    _collectives._offer_of = lambda rank: offer_of(rank) + ("0" if rank == 0 else "")


def have_no_memory():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16))


def lack_the_op():
    deepspeed.ops.__compatible_ops__[OP] = False


def without_the_routing_patch(rank):
    """DeepSpeed would then send every reduction to the op, so the op must not be loaded."""
    (patch,) = (each for each in PATCHES if each.function == "repairs.all_reduce.route")
    skipped.record(patch, skipped.MisfitError("it was renamed"))
    rank.start()
    assert not sums_through_shared_memory()
    assert not hasattr(torch.ops.deepspeed, "inference_all_reduce_")


def only_one_rank_starts_deepspeed(rank):
    dist.init_process_group("gloo", f"file://{rank.folder}/store", rank=rank.number, world_size=2)
    if rank.number == 0:
        rank.start()
        rank.announce("started")
    rank.wait_for("started")
    reduce = inference_all_reduce if rank.number == 0 else dist.all_reduce
    assert not sums_through_shared_memory(reduce)


def killed_peer(rank):
    rank.connect()
    if rank.number == 1:
        if os.fork() == 0:  # Like a data loader's worker, it outlives its rank.
            rank.wait_for("noticed 0")
            rank.wait_for("noticed 2")
            os._exit(0)
        rank.announce("memories", " ".join(shared_memories()))
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGKILL)
    try:
        with pytest.raises(ds_jit.Error, match="rank 1 ended before it finished this all-reduce"):
            inference_all_reduce(torch.ones(2**18))
    finally:
        rank.announce(f"noticed {rank.number}")
    with pytest.raises(ds_jit.Error, match="an earlier all-reduce failed"):
        inference_all_reduce(torch.ones(1))


def every_rank_killed(rank):
    rank.connect()
    if rank.number == 0:
        assert len(shared_memories()) == rank.size
        rank.announce("memories", " ".join(shared_memories()))
    rank.wait_for("memories")
    os.kill(os.getpid(), signal.SIGKILL)


def interrupted(rank):
    rank.connect()
    if rank.number == 0:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            inference_all_reduce(torch.ones(2**18))
        rank.announce("interrupted")
        rank.wait_for("noticed")
    else:
        rank.wait_for("interrupted")
        with pytest.raises(ds_jit.Error, match="rank 0 gave up"):
            inference_all_reduce(torch.ones(2**18))
        rank.announce("noticed")


def absent_peer(rank):
    rank.start()
    dist.group.WORLD._get_backend(torch.device("cpu")).options._timeout = timedelta(seconds=0.3)
    with contextlib.suppress(ds_jit.Error):  # On a busy machine, even this call may be too late.
        inference_all_reduce(torch.ones(1))
    if rank.number == 0:
        with pytest.raises(ds_jit.Error, match=r"rank 1 did not join .* within 0.3 s"):
            inference_all_reduce(torch.ones(1))
        rank.announce("noticed")
    rank.wait_for("noticed")


def different_tensors(rank):
    rank.connect()
    with pytest.raises(ds_jit.Error, match=r"reduces [05] elements of float32 and rank . reduces"):
        inference_all_reduce(torch.ones(5 * rank.number))


def forked_child(rank):
    rank.connect()
    if (child := os.fork()) == 0:
        status = 1
        try:
            inference_all_reduce(torch.ones(1))
        except ds_jit.Error as error:
            _collectives._communicators.clear()  # As its exit would.
            status = int("a forked child" not in str(error))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    time.sleep(
        0.15 * rank.number
    )  # Long enough for the other rank to ask whether this one has left.
    assert sums_through_shared_memory()


SABOTAGES = (be_on_another_machine, be_in_another_container, have_no_memory, lack_the_op)

# The function that every rank runs, the number of ranks, and how many of them kill themselves.
JOBS = {
    **{f"sums_of_{size}": (sums, size, 0) for size in (2, 3, 5)},
    **{each.__name__: (partial(falls_back, each), 3, 0) for each in SABOTAGES},
    "special_values": (special_values, 3, 0),
    "layouts": (layouts, 2, 0),
    "other_reductions": (other_reductions, 4, 0),
    "compiled": (compiled, 2, 0),
    "gradients": (gradients, 2, 0),
    "groups_in_another_order": (groups_in_another_order, 2, 0),
    "groups_without_shared_memory": (groups_without_shared_memory, 2, 0),
    "one_core": (one_core, 4, 0),
    "two_jobs_at_once": (two_jobs_at_once, 4, 0),
    "one_rank": (one_rank, 1, 0),
    "restart": (restart, 3, 0),
    "without_the_routing_patch": (without_the_routing_patch, 2, 0),
    "only_one_rank_starts_deepspeed": (only_one_rank_starts_deepspeed, 2, 0),
    "killed_peer": (killed_peer, 3, 1),
    "every_rank_killed": (every_rank_killed, 2, 2),
    "interrupted": (interrupted, 2, 0),
    "absent_peer": (absent_peer, 2, 0),
    "different_tensors": (different_tensors, 2, 0),
    "forked_child": (forked_child, 2, 0),
}


def fork_rank(function, rank):
    if process := os.fork():
        return process
    try:
        signal.alarm(90)  # A hang then fails only its own job.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        torch.manual_seed(0)
        function(rank)
    except BaseException:
        rank.announce(f"failure {rank.number}", traceback.format_exc())
    finally:
        os._exit(0)  # Gloo's threads can abort Python as it shuts down.


def still_mapped(memories):
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found |= memories & shared_memories(process.name)
    return found


def faults_of(function, size, killed):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        processes = [fork_rank(function, Rank(number, size, folder)) for number in range(size)]
        ends = sorted(os.waitstatus_to_exitcode(os.waitpid(each, 0)[1]) for each in processes)
        faults = [path.read_text() for path in folder.glob("failure *")]
        if ends != [-signal.SIGKILL] * killed + [0] * (size - killed):
            faults.append(f"the ranks ended with {ends}")
        if killed and not faults:
            memories, deadline = set((folder / "memories").read_text().split()), time.time() + 10
            while (left := still_mapped(memories)) and time.time() < deadline:
                time.sleep(0.05)
            faults += [f"{each} was left behind" for each in left]
    return faults


if __name__ == "__main__":
    os.environ.update(GLOO_SOCKET_IFNAME="lo", MASTER_ADDR="127.0.0.1", MASTER_PORT="29500")
    torch.set_num_threads(1)
    print("\n" + json.dumps({name: faults_of(*JOBS[name]) for name in sys.argv[1:] or JOBS}))
