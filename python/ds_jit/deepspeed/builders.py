"""Replaces `load` and `is_compatible` on DeepSpeed's op builders.

The classes are changed in place, because DeepSpeed's modules copy their names at import.
"""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ds_jit import _core, _machine, _ops
from ds_jit._errors import UnavailableError
from ds_jit.deepspeed import toolchain
from ds_jit.deepspeed.accelerator import supported_accelerator

Builder = Any

# The builder that DeepSpeed itself is loading: its own checks then run unchanged.
_building: set[int] = set()


def patch(module: ModuleType) -> None:
    base = getattr(module, "OpBuilder", None)
    if base is None:  # Some other project's `op_builder`.
        return
    _patch_with_subclasses(base)
    base.__init_subclass__ = classmethod(_patch_class)


def refresh_probes(ops: ModuleType) -> None:
    """Corrects answers from before the hook, or from when 0.14.0 was installed, in place."""
    answers = vars(ops).get("__compatible_ops__")
    if answers is not None and supported_accelerator():
        from deepspeed.ops.op_builder.all_ops import ALL_OPS

        for name, builder in ALL_OPS.items():
            if is_ours_to_answer(builder):
                answers[name] = builder.is_compatible()


def why_not_provided(name: str, accelerator: str) -> str | None:
    if name not in _core.op_names():
        return "ds_jit does not provide it"
    backends = _machine.backends_of(name)
    if accelerator == "cpu" and "cpu" not in backends:
        return "ds_jit provides it only on a GPU"
    return _machine.why_no_code(name, accelerator if accelerator in backends else "cpu")


def _patch_with_subclasses(cls: type) -> None:
    _patch_class(cls)
    subclasses: list[type] = cls.__subclasses__()
    for subclass in subclasses:
        _patch_with_subclasses(subclass)


def _patch_class(cls: type) -> None:
    for name, replacement in (("load", _load), ("is_compatible", _is_compatible)):
        method = vars(cls).get(name)
        if callable(method) and not hasattr(method, "_ds_jit_hook"):
            setattr(cls, name, _hooked(method, replacement))


def _hooked(method: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def hook(builder: Builder, *args: Any, **kwargs: Any) -> Any:
        upstream = functools.partial(method, builder, *args, **kwargs)
        accelerator = supported_accelerator() if is_ours_to_answer(builder) else None
        return replacement(builder, accelerator, upstream) if accelerator else upstream()

    hook._ds_jit_hook = True  # type: ignore[attr-defined]
    return hook


def is_ours_to_answer(builder: Builder) -> bool:
    """Other packages subclass DeepSpeed's builders, to build their own sources."""
    module = type(builder).__module__
    in_checkout = module.startswith("op_builder.") and hasattr(
        sys.modules.get("op_builder"), "__deepspeed__"
    )
    return (
        (in_checkout or module.startswith("deepspeed.ops.op_builder."))
        and builder.name != "deepspeed_not_implemented"
        and id(builder) not in _building
    )


def _is_compatible(builder: Builder, accelerator: str, _: Callable[[], bool]) -> bool:
    ours = why_not_provided(builder.name, accelerator)
    theirs = ours and toolchain.why_deepspeed_cannot_load(builder, accelerator)
    builder.error_log = theirs and f"{ours}, and {theirs}"
    return not theirs


def _load(builder: Builder, accelerator: str, upstream: Callable[[], ModuleType]) -> ModuleType:
    ours = why_not_provided(builder.name, accelerator)
    if ours is None:
        return _ops.load(builder.name)

    theirs = toolchain.why_deepspeed_cannot_load(builder, accelerator)
    refusal = UnavailableError(f"cannot load the {builder.name} op: {ours}, and {theirs}")
    if theirs and toolchain.is_hopeless(builder, accelerator):
        raise refusal
    # Our reasons are only a forecast. If there is a compiler, DeepSpeed gets its try.
    _building.add(id(builder))
    try:
        return upstream()
    except Exception as error:
        if theirs:
            raise refusal from error
        raise
    finally:
        _building.discard(id(builder))
