"""torch's streams and its caching allocator. C++ knows a stream by its cudaStream_t."""

from typing import Any

import torch

_cuda: Any = torch.cuda

# So that a stream that is made current again compares equal to what it was.
_streams: dict[tuple[int, int], torch.cuda.Stream] = {}
_blocks: dict[int, torch.Tensor] = {}


def handle_of_stream(stream: Any) -> int:
    if not isinstance(stream, torch.cuda.Stream):
        stream = _cuda.Stream(
            stream_id=stream.stream_id,
            device_index=stream.device_index,
            device_type=stream.device_type,
        )
    _streams.setdefault((stream.cuda_stream, stream.device_index), stream)
    return int(stream.cuda_stream)


def stream_of(handle: int, gpu: int) -> Any:
    if (handle, gpu) in _streams:
        return _streams[handle, gpu]
    current = _cuda.current_stream(gpu)
    if handle == current.cuda_stream:
        return current
    return _cuda.ExternalStream(handle, gpu) if handle else _cuda.default_stream(gpu)


def stream_from_pool(gpu: int, priority: int) -> Any:
    return _cuda.Stream(gpu, priority=priority)


def exchange_stream(stream: torch.cuda.Stream) -> Any:
    before = _cuda.current_stream(stream.device)
    with _cuda.device(stream.device):  # Python's set_stream also changes the current GPU.
        _cuda.set_stream(stream)
    return before


def synchronize(gpu: int) -> None:
    _cuda.synchronize(None if gpu < 0 else gpu)


def has_primary_context(gpu: int) -> bool:
    return torch._C._cuda_hasPrimaryContext(gpu)


def allocate_on_gpu(size: int, stream: torch.cuda.Stream) -> int:
    if size == 0:
        return 0
    with _cuda.stream(stream), torch._C._DisableTorchDispatch():
        block = torch.empty(size, dtype=torch.uint8, device=stream.device)
    _blocks[block.data_ptr()] = block
    return block.data_ptr()


def free_on_gpu(address: int) -> None:
    _blocks.pop(address, None)


def record_stream(address: int, stream: torch.cuda.Stream) -> None:
    if address in _blocks:
        _blocks[address].record_stream(stream)
    elif address:
        raise NotImplementedError(
            "ds_jit's recordStream takes only what the extension allocated; "
            "for a tensor, call tensor.record_stream(stream)"
        )
