"""Makes DeepSpeed's injected layers raise where they would silently use the wrong KV cache.

Those layers ignore the past that their caller passes, and continue whichever sequence ran last in
the process. That is right only if the past is exactly what the op holds.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ds_jit import _ops
from ds_jit._hook import patching
from ds_jit._hook.skipped import MisfitError
from ds_jit.deepspeed import guarded
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.patches import INJECTED_RMS_LAYERS

# The layers leave a Cache object empty, so it is told here which keys each layer left in the op.
_KEYS = "_ds_jit_keys"
_CACHE_EDITS = ("reorder_cache", "crop", "batch_select_indices", "batch_repeat_interleave")

# Another thread must not take the op's cache between the check and the layer.
_one_layer_at_a_time = threading.RLock()


def guard_layers(module: ModuleType) -> None:
    forward = module.DeepSpeedTransformerInference.forward

    def choose(layer: Any, /, *args: Any, **kwargs: Any) -> patching.Substitute:
        if layer.config.norm_type.name == "RMSNorm":
            guarded.require(INJECTED_RMS_LAYERS)
        if not uses_the_op_s_cache(layer.config):
            return None
        op = layer.attention.score_context_func.inference_module
        is_ours = op is _ops.load("transformer_inference")
        return checked_call(op, forward, layer, args, kwargs) if is_ours else None

    if "layer_past" not in _parameters_of(forward):
        raise MisfitError("forward takes no layer_past")
    if supported_accelerator() == "cuda":
        patching.intercept(module.DeepSpeedTransformerInference, "forward", choose)


def uses_the_op_s_cache(config: Any) -> bool:
    return bool(config.triangular_masking and not config.bigscience_bloom)


def checked_call(
    op: Any, forward: Callable[..., Any], layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[[], Any]:
    given = {**dict(zip(_parameters_of(forward), args, strict=False)), **kwargs}
    hidden = _first_of(given, "hidden_states", "x", "input")
    past = _first_of(given, "layer_past", "past_key_value", "past_key_values", "cache")
    if hasattr(given.get("input_mask"), "get_seq_length"):  # Newer layers take it second.
        return _refuse_release
    run = functools.partial(forward, layer, *args, **kwargs)
    return functools.partial(_run_checked, op, layer.config.layer_id, hidden.shape[1], past, run)


@functools.cache
def _parameters_of(method: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(method).parameters)[1:]


def _first_of(arguments: dict[str, Any], *names: str) -> Any:
    return next((arguments[name] for name in names if arguments.get(name) is not None), None)


def _run_checked(op: Any, layer: int, tokens: int, past: Any, run: Any) -> Any:
    is_object = hasattr(past, "get_seq_length")
    if is_object:
        keys = vars(past).setdefault(_KEYS, {}).get(layer)
        if keys is None and type(past).get_seq_length(past, layer) > 0:
            keys = past[layer][0]
        vars(past).update(dict.fromkeys(_CACHE_EDITS, _refuse_edit))
    else:
        keys = past[0] if past else None

    with _one_layer_at_a_time:
        if keys is None:
            op._forget_layer(layer)  # Or a prompt of one token would continue the last sequence.
        elif hasattr(past, "get_mask_sizes"):  # The mask would have the size of an empty cache.
            _refuse_release()
        elif tokens > 1:
            raise _refusal("several tokens cannot be added to a cache")
        elif not _are_same(keys, op._keys_of_layer(layer)):
            raise _refusal("the cache was reordered, cropped or copied, or another sequence ran")
        result = run()
        if is_object:
            vars(past)[_KEYS][layer] = op._keys_of_layer(layer)
            vars(past)["get_seq_length"] = functools.partial(_length_of, vars(past)[_KEYS])
        return result


def _length_of(keys: dict[int, Any], *_: object, **__: object) -> int:
    """The model derives the next token's position and mask from this."""
    return int(next(iter(keys.values())).shape[-2])


def _are_same(given: Any, held: Any) -> bool:
    """The batch may have lost its last entries."""
    if held is None or given.shape[1:] != held.shape[1:]:
        return False
    is_in_order = len(given) == 1 or given.stride(0) == held.stride(0)
    return bool(given.data_ptr() == held.data_ptr() and is_in_order)


def _refuse_edit(*_: object, **__: object) -> None:
    raise _refusal("the cache cannot be reordered or cropped")


def _refuse_release() -> None:
    raise RuntimeError(
        "DeepSpeed's injected layers cannot continue a sequence with transformers 4.53 or later; "
        "set replace_with_kernel_inject=False"
    )


def _refusal(cause: str) -> RuntimeError:
    return RuntimeError(
        f"{cause}: DeepSpeed's injected layers follow only one sequence at a time, token by token; "
        "generate with one beam from one thread, or set replace_with_kernel_inject=False"
    )
