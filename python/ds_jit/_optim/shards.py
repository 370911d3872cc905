"""What the optimizers do with DTensors, the parameters of FSDP2 and of tensor parallelism."""

from __future__ import annotations

from typing import Any

import torch

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_dtensor(tensor: torch.Tensor) -> bool:
    kind = type(tensor)  # DTensor's module is slow to import.
    return kind not in PLAIN_TYPES and hasattr(kind, "_local_tensor")


def local_part(tensor: Any) -> torch.Tensor:
    local: torch.Tensor = tensor._local_tensor if is_dtensor(tensor) else tensor
    return local


def mesh_of(tensor: Any) -> object:
    return tensor.device_mesh if is_dtensor(tensor) else None


def is_pending_sum(tensor: Any) -> bool:
    return is_dtensor(tensor) and any(placement.is_partial() for placement in tensor.placements)


def whole(tensor: Any) -> torch.Tensor:
    gathered: torch.Tensor = tensor.full_tensor() if is_dtensor(tensor) else tensor
    return gathered


def distributed_like(tensor: Any, parameter: Any) -> torch.Tensor:
    """Under tensor parallelism, a gradient may be a pending sum, or be split in another way."""
    if is_dtensor(tensor) and is_dtensor(parameter) and tensor.placements != parameter.placements:
        tensor = tensor.redistribute(parameter.device_mesh, parameter.placements)
    result: torch.Tensor = tensor
    return result


def sums_over_ranks(terms: torch.Tensor, counts: list[int], dtensor: Any) -> torch.Tensor:
    """Adds up each run of `counts` rows of `terms`, here and on the ranks with the other shards.

    The order is fixed, so replicas stay identical. Runs that are empty here are left out.
    """
    if any(counts):
        lengths = torch.tensor(counts, device="cpu").to(terms.device, non_blocking=True)
        # The check that `unsafe` leaves out would wait for the GPU.
        sums = torch.segment_reduce(terms.double(), "sum", lengths=lengths, unsafe=True)
    else:
        sums = terms.new_zeros((len(counts), terms.shape[1]), dtype=torch.float64)
    mesh = dtensor.device_mesh
    for axis, placement in enumerate(dtensor.placements):
        if not placement.is_replicate() and mesh.size(axis) > 1:
            torch.distributed.all_reduce(sums, group=mesh.get_group(axis))
    if all(counts):
        return sums
    kept = torch.tensor([row for row, count in enumerate(counts) if count], device="cpu")
    return sums[kept.to(sums.device, torch.int64, non_blocking=True)]
