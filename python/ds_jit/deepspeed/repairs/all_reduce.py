"""Sends DeepSpeed's inference_all_reduce to the shared-memory op only where that op is right."""

import functools
from types import ModuleType
from typing import Any

import torch
import torch.distributed as dist

from ds_jit import _collectives, _ops
from ds_jit._hook import patching
from ds_jit.deepspeed.accelerator import supported_accelerator


def route(module: ModuleType) -> None:
    """The op sums over all ranks, yet DeepSpeed calls it for any reduction, often on any group."""
    if supported_accelerator() != "cpu":
        return
    ours, sum_op = _ops.load("deepspeed_shm_comm"), module.ReduceOp.SUM

    # torch.compile traces this.
    def choose(self: Any, tensor: torch.Tensor, op: Any, group: Any = None) -> patching.Substitute:
        if self.shm_comm_op is not ours:
            return None
        is_world = group is None or dist.get_world_size(group) == dist.get_world_size()
        if is_world and op is sum_op and tensor.is_cpu and tensor.layout == torch.strided:
            name = _collectives.name_of(group)
            return lambda: torch.ops.deepspeed.inference_all_reduce_.default(tensor, name)
        if dist.get_world_size(group) <= 1:
            return lambda: tensor
        reduce = functools.partial(dist.all_reduce, op=self._reduce_op(op), group=group)
        return lambda: _collectives.reduce_contiguously(tensor, reduce)

    patching.intercept(module.TorchBackend, "inference_all_reduce", choose)
