"""Everything that an extension's support library, or the bindings behind it, ask Python for."""

# ruff: noqa: F401
from warnings import warn

import torch
from torch import (
    are_deterministic_algorithms_enabled,
    device,
    get_default_dtype,
    is_grad_enabled,
    set_grad_enabled,
)
from torch.cuda import current_blas_handle, set_stream
from torch.cuda import device_count as gpu_count

from ds_jit.cpp_extension._aten import forwarder
from ds_jit.cpp_extension._bindings import (
    define_operator,
    implement_operator,
    make_builtin,
    open_library,
)
from ds_jit.cpp_extension._enums import (
    DTYPES,
    LAYOUTS,
    MEMORY_FORMATS,
    device_of,
    numbers_of_device,
)
from ds_jit.cpp_extension._pybind import (
    IteratorCalling,
    StaticProperty,
    after_epoch,
    complete_enum,
    copy_module,
    dtype_of_format,
    evaluate,
    find_override,
    keep_alive,
    make_class,
    make_metaclass,
    microseconds_in,
    pybind11_takes_int_as_float,
    since_epoch,
)
from ds_jit.cpp_extension._tensors import (
    facts_of,
    from_blob,
    index,
    index_put,
    suggest_memory_format,
    tensor,
)


def allows_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.allow_tf32)


def alert_not_deterministic(caller: str) -> None:
    message = f"{caller} has no deterministic form, and torch.use_deterministic_algorithms is on"
    if torch.is_deterministic_algorithms_warn_only_enabled():
        warn(message, stacklevel=2)
    elif are_deterministic_algorithms_enabled():
        raise RuntimeError(message)


def describe_gpu(gpu: int) -> tuple[str, int]:
    properties = torch.cuda.get_device_properties(gpu)
    return properties.name, properties.total_memory


def stream_from_pool(high_priority: bool, gpu: int) -> int:
    """torch never destroys the streams of its pool."""
    return int(torch.cuda.Stream(gpu, priority=-1 if high_priority else 0).cuda_stream)  # type: ignore[no-untyped-call]


def exchange_stream(handle: int, gpu: int) -> torch.cuda.Stream:
    before = torch.cuda.current_stream(gpu)
    if handle != before.cuda_stream:
        set_stream(
            torch.cuda.ExternalStream(handle, gpu) if handle else torch.cuda.default_stream(gpu)  # type: ignore[no-untyped-call]
        )
    return before
