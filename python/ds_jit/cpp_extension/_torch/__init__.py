"""Everything that the stand-ins for ATen and c10 ask Python for. They find it here by name."""

# ruff: noqa: F401
import torch
from torch import (
    get_default_dtype,
    is_grad_enabled,
    is_inference_mode_enabled,
    manual_seed,
    set_default_dtype,
)
from torch._C import _set_grad_enabled as set_grad_enabled
from torch.autograd.graph import increment_version
from torch.cuda import current_blas_handle
from torch.cuda import device_count as gpu_count
from torch.cuda import empty_cache as empty_gpu_cache
from torch.cuda import init as start_cuda
from torch.cuda import manual_seed as seed_gpu
from torch.cuda import manual_seed_all as seed_gpus

from ds_jit.cpp_extension._torch.autograd import (
    apply_function,
    backward,
    grad,
    needs_input_grad,
    tell_context,
)
from ds_jit.cpp_extension._torch.context import (
    alert_not_deterministic,
    call_plainly,
    enter,
    error_class,
    leave,
    member,
    setting,
    warn,
    with_key,
)
from ds_jit.cpp_extension._torch.enums import DTYPES, LAYOUTS, MEMORY_FORMATS, device_of
from ds_jit.cpp_extension._torch.generators import (
    clone_generator,
    default_generator,
    make_generator,
    philox_in_graph,
    random64,
    reserve_philox_numbers,
)
from ds_jit.cpp_extension._torch.gpus import (
    allocate_on_gpu,
    exchange_stream,
    free_on_gpu,
    handle_of_stream,
    has_primary_context,
    record_stream,
    stream_from_pool,
    stream_of,
    synchronize,
)
from ds_jit.cpp_extension._torch.library import define_operator, implement_operator, open_library
from ds_jit.cpp_extension._torch.operators import (
    call_boxed,
    find_by_name,
    find_operator,
    stable_types,
)
from ds_jit.cpp_extension._torch.tensors import (
    address_of,
    facts_of,
    from_blob,
    has_storage,
    is_contiguous,
    set_data,
)
