"""Finds an op by its name, whether it has ds_jit's kernels or runs from DeepSpeed's sources."""

from __future__ import annotations

from types import ModuleType

from ds_jit import _core, _ops


class Availability:
    """True if an op works here. Otherwise false, and `reason` gives the cause and the remedy."""

    def __init__(self, reason: str | None) -> None:
        self.reason = reason

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return "<available>" if self else f"<unavailable: {self.reason}>"


def load(name: str) -> ModuleType:
    """The op that DeepSpeed calls `name`, with its functions. Kernels compile when first used."""
    if _has_own_kernels(name):
        return _ops.load(name)
    from ds_jit.deepspeed.ops import ops_by_name

    require_known(name)
    return ops_by_name.load(name)


def available(name: str) -> Availability:
    """Whether an op works on this machine.

    The answer is for the GPU if the op runs only there, or if it has GPU kernels and torch sees a
    GPU. Otherwise it is for the CPU.
    """
    from ds_jit import _machine

    try:
        require_known(name)
    except ValueError as unknown:
        return Availability(str(unknown))
    if not _has_own_kernels(name):
        from ds_jit.deepspeed.ops import ops_by_name

        return Availability(ops_by_name.why_unavailable(name))
    backends = _machine.backends_of(name)
    on_gpu = "cuda" in backends and ("cpu" not in backends or _machine.why_no_gpu() is None)
    return Availability(_machine.why_unavailable(name, "cuda" if on_gpu else "cpu"))


def variants_of(op: str, backend: str) -> list[tuple[str, int]]:
    """Each one's short name, and the least architecture that it runs on."""
    return [
        (f"{function} {'/'.join(arguments)}".strip(), least)
        for function, arguments, least in _core.op_kernels(op, backend)
    ]


def require_known(name: str) -> None:
    from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES, NOT_PROVIDED

    if not (_has_own_kernels(name) or name in FROM_SOURCES):
        reason = f", since {NOT_PROVIDED[name]}" if name in NOT_PROVIDED else ""
        known = ", ".join(sorted([*_core.op_names(), *FROM_SOURCES]))
        raise ValueError(f"ds_jit has no op '{name}'{reason}; it has {known}")


def _has_own_kernels(name: object) -> bool:
    if not isinstance(name, str):
        raise TypeError(f"name is a {type(name).__name__}; pass a str such as 'fused_adam'")
    return name in _core.op_names()
