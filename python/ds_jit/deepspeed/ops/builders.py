"""Replaces `load` and `is_compatible` on DeepSpeed's op builders.

The classes are changed in place, because DeepSpeed's modules copy their names at import.
"""

import functools
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from ds_jit import _ops
from ds_jit._errors import UnavailableError
from ds_jit._hook import patching
from ds_jit.deepspeed import guarded, patches
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.ops import own_sources, toolchain
from ds_jit.deepspeed.ops.route import Route, decide

Builder = Any
Loader = Callable[[], ModuleType | None]

# DeepSpeed cannot start these features without loading the op, wherever its modules have moved.
_FEATURES = {
    "async_io": patches.NVME_OFFLOAD,
    "gds": patches.NVME_OFFLOAD,
    "ragged_device_ops": patches.FASTGEN,
    "transformer_inference": patches.INJECTED_LAYERS,
}

# The builder that DeepSpeed itself is loading: its own checks then run unchanged.
_building: set[int] = set()

# The hook's latest answer to `is_compatible`, by the builder's class.
_answers: dict[type, bool] = {}


def patch(module: ModuleType) -> None:
    base = module.OpBuilder
    _patch_with_subclasses(base)
    own_initializer, this_patch = vars(base).get("__init_subclass__"), patching.current_patch()

    def initialize_and_patch(cls: Any, /, **kwargs: Any) -> None:
        if own_initializer is None:
            super(base, cls).__init_subclass__(**kwargs)
        else:
            own_initializer.__func__(cls, **kwargs)
        with patching.attempt(this_patch):
            _patch_class(cls)

    patching.replace(base, "__init_subclass__", classmethod(initialize_and_patch))


def refresh_probes(ops: ModuleType) -> None:
    """Corrects answers from before the hook, or from when 0.14.0 was installed, in place."""
    answers = vars(ops).get("__compatible_ops__")
    if answers is not None and supported_accelerator():
        from deepspeed.ops.op_builder.all_ops import ALL_OPS

        ours = {name: builder for name, builder in ALL_OPS.items() if is_ours_to_answer(builder)}
        answers.update({name: _answer_of(builder) for name, builder in ours.items()})


def _answer_of(builder: Builder) -> bool:
    """Many releases have just asked every builder through the hook, and asking reads files."""
    return _answers[type(builder)] if type(builder) in _answers else bool(builder.is_compatible())


def _patch_with_subclasses(cls: type) -> None:
    _patch_class(cls)
    subclasses: list[type] = cls.__subclasses__()
    for subclass in subclasses:
        _patch_with_subclasses(subclass)


def _patch_class(cls: type) -> None:
    for name, choose in (("load", _choose_loader), ("is_compatible", _choose_answer)):
        method = vars(cls).get(name)
        if isinstance(method, FunctionType) and not hasattr(method, "_ds_jit_hook"):
            patching.intercept(cls, name, functools.partial(_choose_if_ours, choose, method))
            vars(cls)[name]._ds_jit_hook = True


def _choose_if_ours(
    choose: Callable[..., patching.Substitute],
    method: Callable[..., Any],
    builder: Builder,
    /,
    *args: Any,
    **kwargs: Any,
) -> patching.Substitute:
    accelerator = supported_accelerator() if is_ours_to_answer(builder) else None
    upstream = functools.partial(method, builder, *args, **kwargs)
    return choose(builder, accelerator, upstream) if accelerator else None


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


def _choose_answer(builder: Builder, accelerator: str, _: object) -> Callable[[], bool]:
    builder.error_log = reason = decide(builder, accelerator).reason
    _answers[type(builder)] = not reason
    return lambda: not reason


def _load_if_safe(name: str) -> ModuleType | None:
    if name == "deepspeed_shm_comm" and guarded.why_unsafe(patches.SHARED_MEMORY_ALL_REDUCE):
        return None  # torch.distributed then does the op's work.
    if name in _FEATURES:
        guarded.require(_FEATURES[name])
    return _ops.load(name)


def _choose_loader(
    builder: Builder, accelerator: str, upstream: Callable[[], ModuleType]
) -> Loader:
    route, reason = decide(builder, accelerator, is_loading=True)
    if route is Route.OUR_KERNELS:
        return functools.partial(_load_if_safe, builder.name)
    if route is Route.THEIR_BUILD:
        return functools.partial(_leave_to_deepspeed, builder, upstream)
    if route is Route.THEIR_SOURCES:
        return functools.partial(own_sources.load, builder)

    def last_resort(failure: Exception | None = None) -> ModuleType:
        if own_sources.is_unknown(builder.name):
            return own_sources.load(builder)
        raise UnavailableError(f"cannot load the {builder.name} op: {reason}") from failure

    def try_deepspeed_first() -> ModuleType:
        try:
            return _leave_to_deepspeed(builder, upstream)
        except Exception as error:
            return last_resort(error)

    # The reason is only a forecast. If there is a compiler, DeepSpeed gets its try.
    is_settled = toolchain.is_hopeless(builder, accelerator) or builder.name in own_sources.loaded
    return last_resort if is_settled else try_deepspeed_first


def _leave_to_deepspeed(builder: Builder, upstream: Callable[[], ModuleType]) -> ModuleType:
    _building.add(id(builder))
    try:
        return own_sources.guarded(builder, upstream())
    finally:
        _building.discard(id(builder))
