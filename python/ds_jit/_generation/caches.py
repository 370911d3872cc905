"""Reads and updates the caller's KV cache, in each form that transformers has given it."""

import inspect
import sys
from typing import Any, Protocol

from torch import Tensor

from ds_jit._generation.conventions import Conventions
from ds_jit._generation.runner import last_tokens
from ds_jit._generation.unsupported import UnsupportedError

_LAYER_CLASSES = ("DynamicLayer", "DynamicSlidingWindowLayer")


class Past(Protocol):
    tensors: list[Tensor]  # Each layer's keys and then its values, or nothing.
    length: int  # It includes the tokens that a sliding window has dropped.

    def updated(self, tensors: list[Tensor], length: int) -> Any:
        """Returns what the model would give back as its cache."""


def cache_classes() -> list[type]:
    """Those of this release whose work is done here."""
    known = vars(sys.modules.get("transformers.cache_utils", sys))
    return [known[name] for name in ("DynamicCache", *_LAYER_CLASSES) if name in known]


def empty_cache(conventions: Conventions, config: Any) -> Any:
    if not conventions.takes_cache_objects:
        return None
    dynamic = sys.modules["transformers.cache_utils"].DynamicCache
    return (
        dynamic(config=config) if "config" in inspect.signature(dynamic).parameters else dynamic()
    )


def read_past(cache: Any, conventions: Conventions, config: Any) -> Past:
    if conventions.takes_tuples and (cache is None or isinstance(cache, tuple | list)):
        return _Tuples(cache or ())
    if conventions.takes_cache_objects:
        if cache is None:
            cache = empty_cache(conventions, config)
        if type(cache) is sys.modules["transformers.cache_utils"].DynamicCache:
            if "update" in vars(cache):
                raise UnsupportedError("the cache has had its update replaced")
            return _Layered(cache) if hasattr(cache, "layers") else _Lists(cache)
    raise UnsupportedError(f"the cache is a {type(cache).__name__}")


class _Tuples:
    def __init__(self, pairs: Any) -> None:
        self.tensors = [tensor for pair in pairs for tensor in pair]
        self.length = self.tensors[0].shape[-2] if self.tensors else 0

    def updated(self, tensors: list[Tensor], length: int) -> Any:
        return tuple(zip(tensors[::2], tensors[1::2], strict=True))


class _Lists:
    """A DynamicCache before transformers 4.54."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache
        self.length = cache.get_seq_length()
        pairs = zip(cache.key_cache, cache.value_cache, strict=True) if self.length else ()
        self.tensors = [tensor for pair in pairs for tensor in pair]

    def updated(self, tensors: list[Tensor], length: int) -> Any:
        cache = self._cache
        cache.key_cache[:], cache.value_cache[:] = tensors[::2], tensors[1::2]
        for name in vars(cache).keys() & {"seen_tokens", "_seen_tokens"}:
            setattr(cache, name, length)
        return cache


class _Layered:
    """A DynamicCache from transformers 4.54 on."""

    def __init__(self, cache: Any) -> None:
        if getattr(cache, "offloading", False) or getattr(cache, "cache_processor", None):
            raise UnsupportedError("the cache is offloaded or quantized")
        for kind in set(map(type, cache.layers)):
            is_known = kind.__name__ in _LAYER_CLASSES
            if not is_known or kind.__module__ != type(cache).__module__:
                raise UnsupportedError(f"the cache has a {kind.__name__}")
        self._cache = cache
        self.length = cache.get_seq_length()
        states = [vars(layer) for layer in cache.layers]
        if [state for state in states if "update" in state]:
            raise UnsupportedError("a layer of the cache has had its update replaced")
        _require_true_counts(states, self.length)
        layers = cache.layers if self.length else ()
        self.tensors = [tensor for layer in layers for tensor in (layer.keys, layer.values)]

    def updated(self, tensors: list[Tensor], length: int) -> Any:
        cache, keys, values = self._cache, tensors[::2], tensors[1::2]
        if not self.tensors:  # The cache makes and initialises its own layers.
            nothing = keys[0][:, :, :0]
            for index in range(len(keys)):
                cache.update(nothing, nothing, index)
        for layer, own_keys, own_values in zip(cache.layers, keys, values, strict=False):
            layer.keys, layer.values = own_keys, own_values
            if window := getattr(layer, "sliding_window", None):
                layer.cumulative_length = length
                if length >= window and not getattr(layer, "record_past", False):
                    layer.keys = last_tokens(own_keys, window - 1)
                    layer.values = last_tokens(own_values, window - 1)
        return cache


def _require_true_counts(states: list[dict[str, Any]], length: int) -> None:
    """In some releases, `reset` makes a sliding layer count from 0 but leaves its tensors."""
    counting = [state for state in states if "cumulative_length" in state]
    counts = {state["cumulative_length"] for state in counting}
    keys = counting[0]["keys"] if counting else None
    if counts - {length} or (keys is not None and keys.numel() and keys.shape[2] > length):
        raise UnsupportedError("a layer of the cache does not hold the tokens that it counts")
