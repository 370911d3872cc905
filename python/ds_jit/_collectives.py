"""Defines torch.ops.deepspeed's all-reduce, which sums a CPU tensor over all ranks.

The ranks connect at their first all-reduce. A job that makes none therefore pays nothing, and
starting DeepSpeed waits for no other rank.
"""

import functools
import socket
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch import Tensor

from ds_jit import _core, _ops
from ds_jit._errors import UnavailableError

_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_KEY = "ds_jit/shared_memory/{}"
_NO_OFFER = "none"
_GROUPS_KNOW_THEIR_NAMES = hasattr(dist.ProcessGroup, "group_name")  # From torch 2.2.

Reducer = Callable[[Tensor], object]

# By default group, with None if its ranks could not connect. The shared memory goes when the group
# does, and the next group connects afresh.
_communicators: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def initialize(size: int, rank: int) -> None:
    if not dist.is_initialized():
        raise ValueError("there is no process group; call torch.distributed.init_process_group")
    if (size, rank) != (dist.get_world_size(), dist.get_rank()):
        raise ValueError(
            f"this is rank {dist.get_rank()} of {dist.get_world_size()}, not rank {rank} of "
            f"{size}; pass the default process group's size and rank"
        )
    _define_torch_ops()


def name_of(group: Any) -> str:
    """It is the same on every rank, and empty for the default group. torch.compile traces this."""
    if group is None or group is dist.group.WORLD:
        return ""
    return group.group_name if _GROUPS_KNOW_THEIR_NAMES else _group_names()[group]


def _group_called(name: str) -> Any:
    return {each: group for group, each in _group_names().items()}[name] if name else None


def _group_names() -> Mapping[Any, str]:
    return dist.distributed_c10d._world.pg_names


def reduce_contiguously(tensor: Tensor, reduce: Reducer) -> Tensor:
    """Gloo would take a strided tensor for a contiguous one, and change the wrong elements."""
    if tensor.layout != torch.strided or tensor.is_contiguous():
        reduce(tensor)
        return tensor
    contiguous = tensor.contiguous()
    reduce(contiguous)
    return tensor.copy_(contiguous)


@functools.cache  # The ops last as long as their library does.
def _define_torch_ops() -> object:
    library: Any = torch.library.Library("deepspeed", "FRAGMENT")  # type: ignore[no-untyped-call]
    ops = torch.ops.deepspeed
    if hasattr(ops, "inference_all_reduce_"):  # DeepSpeed's own build was loaded before the hook.
        return library

    def copy_of(tensor: Tensor, *_: str) -> Tensor:
        return tensor.clone(memory_format=torch.contiguous_format)

    name = "inference_all_reduce"
    library.define(f"{name}(Tensor self, str group='') -> Tensor")
    library.impl(name, lambda x, *group: _sum_in_place(copy_of(x), *group), "CPU")
    library.impl(name, copy_of, "Meta")
    library.impl(name, lambda x, group="": _Sum.apply(x, group), "Autograd")

    name = "inference_all_reduce_"
    library.define(f"{name}(Tensor(a!) self, str group='') -> Tensor(a!)")
    library.impl(name, _sum_in_place, "CPU")
    library.impl(name, lambda x, *_: x, "Meta")
    # The tensor keeps its history, which is to pass the gradient on unchanged.
    library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    # torch.compile cannot remove the mutation from an op that returns its argument.
    library.impl(
        name, lambda x, *group: x.copy_(ops.inference_all_reduce(x, *group)), "Functionalize"
    )
    return library


class _Sum(torch.autograd.Function):
    """A rank's term gets the gradient of that rank's sum, as tensor parallelism expects."""

    @staticmethod
    def forward(_: Any, tensor: Tensor, group: str) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return torch.ops.deepspeed.inference_all_reduce(tensor, group)

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


def _sum_in_place(tensor: Tensor, group: str = "") -> Tensor:
    values = tensor.detach() if tensor.requires_grad else tensor
    reduce_contiguously(values, functools.partial(_sum, group))
    return tensor


def _sum(group: str, tensor: Tensor) -> None:
    world = dist.group.WORLD
    may_share = world is not None and tensor.dtype in _DTYPES
    if may_share and (communicator := _communicators.get(world)):
        communicator.all_reduce(tensor, group)
    elif may_share and world not in _communicators:
        _connect_and_sum(group, tensor)
    else:
        dist.all_reduce(tensor, group=_group_called(group))


def _connect_and_sum(group: str, tensor: Tensor) -> None:
    """A rank that lacks this op calls gloo now, so the first collective here must be that call."""
    communicator = _offer_memory() if dist.get_world_size() > 1 else None
    by_gloo = tensor.clone()
    dist.all_reduce(by_gloo, group=_group_called(group))
    if communicator and _connect(communicator, _group_called(group)):
        _communicators[dist.group.WORLD] = communicator
        communicator.all_reduce(tensor, group)  # So the first sum is rounded like every later one.
    else:
        _communicators[dist.group.WORLD] = None
        tensor.copy_(by_gloo)


def _offer_memory() -> Any:
    """Returns this rank's communicator once its address is in the store, or else None."""
    rank, communicator = dist.get_rank(), None
    try:
        op = _ops.load("deepspeed_shm_comm")
        communicator = op._Communicator(rank, torch.get_num_threads(), _timeout())
    except UnavailableError as error:
        _log_fallback(error)
    try:
        offer = f"{socket.gethostname()}\n{communicator.address()}" if communicator else _NO_OFFER
        _store().set(_KEY.format(rank), offer)
        _store().get(_KEY.format(rank))  # Unlike `set`, this waits for the server.
    except RuntimeError as error:  # The MPI backend has no store.
        _log_fallback(error)
        return None
    return communicator


def _connect(communicator: Any, group: Any) -> bool:
    """Gives the same answer on every rank."""
    addresses = []
    for rank in range(dist.get_world_size()):
        host, _, address = _offer_of(rank).partition("\n")
        if host != socket.gethostname() or not address:
            _log_fallback(f"rank {rank} offers no shared memory on this machine")
            return False
        addresses.append(address)
    failures = torch.zeros(1, dtype=torch.int64, device="cpu")
    try:
        communicator.connect(addresses)
    except UnavailableError as error:
        _log_fallback(error)
        failures += 1
    dist.all_reduce(failures, group=group)
    return not failures


def _offer_of(rank: int) -> str:
    try:  # `get` would wait for a key that is absent.
        return str(_store().compare_set(_KEY.format(rank), "", _NO_OFFER).decode())
    except RuntimeError:  # Rank 0 has already given up on connecting, and exited with the store.
        return _NO_OFFER


def _store() -> Any:
    return dist.distributed_c10d._get_default_store()


def _timeout() -> float:
    world: Any = dist.group.WORLD
    try:
        return float(world._get_backend(torch.device("cpu")).options._timeout.total_seconds())
    except (AttributeError, RuntimeError):  # Only some backends tell.
        return dist.constants.default_pg_timeout.total_seconds()


def _log_fallback(cause: object) -> None:
    _core.log_info(f"inference_all_reduce uses torch.distributed, because {cause}")
