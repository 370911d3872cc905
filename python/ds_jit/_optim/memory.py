"""Tells where a tensor's elements lie."""

from __future__ import annotations

import torch

from ds_jit._optim import shards


def elements_of(tensor: torch.Tensor) -> torch.Tensor:
    """A strided view of the numbers that this process holds of the tensor."""
    local = shards.local_part(tensor)
    if local.layout == torch.strided:
        return local
    return local._values() if local.is_sparse else local.values()


def spans_of(name: str, tensor: torch.Tensor) -> list[tuple[int, int]]:
    """The ranges of addresses, gaps included. A wrapper has those of the tensors that it names."""
    tensor = elements_of(tensor)
    if type(tensor) not in shards.PLAIN_TYPES:
        if flatten := getattr(tensor, "__tensor_flatten__", None):
            parts = filter(torch.is_tensor, (getattr(tensor, key) for key in flatten()[0]))
            return [span for part in parts for span in spans_of(name, part)]
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            return []
    reach = tensor.numel()
    if reach == 0 or not (tensor.is_cpu or tensor.is_cuda):
        return []
    if not tensor.is_contiguous():
        reach = 1 + sum((size - 1) * stride for size, stride in _axes_of(tensor))
    begin, size = tensor.data_ptr(), tensor.itemsize
    if begin in (0, tensor.storage_offset() * size):
        raise ValueError(f"{name} has no memory, as its storage was freed; restore it first")
    return [(begin, begin + reach * size)]


def have_one_layout(first: torch.Tensor, second: torch.Tensor) -> bool:
    return _axes_of(shards.local_part(first)) == _axes_of(shards.local_part(second))


def repeats_elements(tensor: torch.Tensor) -> bool:
    return not tensor.is_contiguous() and any(stride == 0 for _, stride in _axes_of(tensor))


def without_repeats(tensor: torch.Tensor) -> torch.Tensor:
    """Undoes `expand`, so that torch will write to the tensor."""
    return tensor[tuple(slice(1 if stride == 0 else None) for stride in tensor.stride())]


def _axes_of(tensor: torch.Tensor) -> list[tuple[int, int]]:
    """The size and the stride of each axis whose stride matters."""
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    return [(size, stride) for size, stride in axes if size > 1] if tensor.numel() else []
