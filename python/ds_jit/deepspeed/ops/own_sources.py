"""Builds an op that ds_jit has no kernels for from DeepSpeed's own sources, as an extension."""

from types import ModuleType
from typing import Any

from ds_jit import _core, _machine
from ds_jit._errors import CacheMissError, CompileError, UnavailableError
from ds_jit.deepspeed.ops.build_arguments import arguments_of
from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES, NOT_PROVIDED

# By name. DeepSpeed loads an op again for each layer, and reading its sources takes a while.
loaded: dict[str, ModuleType] = {}


def is_tested(name: str, accelerator: str) -> bool:
    return accelerator == "cuda" and name in FROM_SOURCES


def is_unknown(name: str) -> bool:
    """Whether a later DeepSpeed has added it. Only compiling it shows whether it works."""
    return name not in (*_core.op_names(), *FROM_SOURCES, *NOT_PROVIDED)


def why_cannot_load(builder: Any) -> str | None:
    """For a tested op. Like DeepSpeed's probe, it looks at the GPU only if CUDA has started."""
    return why_gpu_is_too_old(_least_major(builder), may_start_cuda=False) or why_no_code(builder)


def why_no_code(builder: Any) -> str | None:
    """For a tested op. A prewarmed cache is as good as a compiler."""
    reason = why_cannot_compile(builder.name)
    return None if reason is None or _is_cached(builder) else reason


def why_cannot_compile(name: str) -> str | None:
    """For a tested op. It starts neither CUDA nor a compiler."""
    from ds_jit.cpp_extension import _cuda

    if not _core.settings()["may_compile"]:
        gpus = ",".join(f"sm_{each}" for each in sorted(set(_cuda.capabilities_here())))
        command = _machine.prewarm_command(f"--ops {name}" + (f" --arch {gpus}" if gpus else ""))
        return f"DS_JIT_COMPILE=never, and no cache holds it; run `{command}`"
    return _machine.why_no_compiler("cpu") or _cuda.why_cannot_compile(FROM_SOURCES[name].headers)


def why_gpu_is_too_old(least_major: int, *, may_start_cuda: bool) -> str | None:
    import torch

    has_started = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    can_ask = least_major and (has_started or (may_start_cuda and torch.cuda.is_available()))
    if can_ask and torch.cuda.get_device_capability()[0] < least_major:
        return f"it needs a GPU of compute capability {least_major}.0 or later"
    return None


def load(builder: Any) -> ModuleType:
    """Callers fall back if this raises, so it refuses an op whose first launch would fail."""
    from ds_jit.deepspeed.ops import layer_kernels

    if builder.name not in loaded:
        if reason := why_gpu_is_too_old(_least_major(builder), may_start_cuda=True):
            raise _refusal(builder, reason)
        op = link(builder) if builder.name in FROM_SOURCES else _try(builder)
        layer_kernels.compile_with_first_layer(op)
        loaded[builder.name] = guarded(builder, op)
    return loaded[builder.name]


def guarded(builder: Any, op: ModuleType) -> ModuleType:
    """For ds_jit's build of the op, or DeepSpeed's own."""
    from ds_jit.deepspeed.ops import source_guards

    return source_guards.guard(builder.name, op)


def link(builder: Any) -> ModuleType:
    """Builds the host code of a tested op, whatever GPU is here."""
    if _core.settings()["may_compile"] and (reason := why_no_code(builder)):
        raise _refusal(builder, reason)
    try:
        return _extension_of(builder)
    except CompileError as error:
        raise _refusal(builder, f"its sources do not compile with ds_jit.\n{error}") from error
    except CacheMissError as error:
        reason = why_cannot_compile(builder.name)
        raise CacheMissError(f"cannot load the {builder.name} op: {reason}") from error


def _try(builder: Any) -> ModuleType:
    from ds_jit.cpp_extension import _build, _compile

    try:
        op = _extension_of(builder)
        _compile.compile_kernels(_build.extension_of(op).jobs())  # So none can fail at its launch.
    except Exception as error:  # The builder's methods may raise anything.
        cause = f"DeepSpeed cannot build it, and ds_jit tried its sources in vain.\n{error}"
        raise _refusal(builder, cause) from error
    return op


def _extension_of(builder: Any) -> ModuleType:
    from ds_jit import cpp_extension

    module: ModuleType = cpp_extension.load(builder.name, **arguments_of(builder))
    return module


def _is_cached(builder: Any) -> bool:
    from ds_jit.cpp_extension import _build, _flags

    options = ("extra_cflags", "extra_cuda_cflags", "extra_ldflags", "extra_include_paths")
    try:
        given = arguments_of(builder)
        flags = _flags.Flags(builder.name, *(given[each] for each in options))
        return _build.is_cached(builder.name, given["sources"], flags)
    except Exception:  # Older releases ask while they are imported, which must not fail.
        return False


def _least_major(builder: Any) -> int:
    known = FROM_SOURCES.get(builder.name)
    return getattr(builder, "MIN_COMPUTE_CAPABILITY", None) or (known.least_major if known else 0)


def _refusal(builder: Any, reason: str) -> UnavailableError:
    return UnavailableError(f"cannot load the {builder.name} op: {reason}")
