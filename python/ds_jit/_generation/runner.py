"""Runs a described stack on plain tensors. It knows nothing of transformers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ds_jit._generation.attention import PromptAttention
from ds_jit._generation.unsupported import UnsupportedError
from ds_jit._generation.weights import Stack

# The first of the returned keys carries the right to append to their memory. Only one later call
# may use it, or two continuations of a sequence would overwrite each other. It is in a list so that
# shallow copies of the tensor share it.
_SPARE_SLOTS = "_ds_jit_spare_slots"

_HAS_FP32_PRECISION = hasattr(torch.backends, "fp32_precision")  # The older flag may raise then.


class Decoded(NamedTuple):
    last_hidden_state: Tensor
    layer_inputs: list[Tensor]
    cache: list[Tensor]  # Each layer's keys and then its values.


class Runner:
    """It does not keep the weights alive, and must not be called once they have moved.

    Both methods raise UnsupportedError for tensors that the kernels cannot take.
    """

    def __init__(self, op: Any, stack: Stack) -> None:
        self._op = op
        try:
            self._decoder = op._decoder(stack)
        except (TypeError, ValueError) as error:
            raise UnsupportedError(str(error)) from error
        self._settings = [(layer.scale, layer.window) for layer in stack.layers]

    def __call__(
        self,
        embeddings: Tensor,
        rotary: Tensor | None,
        mask: Tensor | None,
        past: Sequence[Tensor],
        *,
        use_cache: bool = True,
        keep_layer_inputs: bool = False,
    ) -> Decoded:
        try:
            memory, used = getattr(past[0], _SPARE_SLOTS).pop()
        except (AttributeError, IndexError):
            memory, used = None, 0
        tf32 = embeddings.dtype is torch.float32 and _allows_tf32()
        attend = PromptAttention(self._settings, mask)
        result = self._op._decode(
            *(self._decoder, embeddings, rotary, mask, past, memory, used, attend),
            *(tf32, use_cache, keep_layer_inputs),
        )
        if isinstance(result, str):
            raise UnsupportedError(result)
        last, layer_inputs, memory, used, starts = result
        if not use_cache:
            return Decoded(last, layer_inputs, [])
        cache = list(memory.narrow(3, 0, used).unbind())
        if any(starts):
            cache = [part[:, :, starts[i // 2] :] for i, part in enumerate(cache)]
        setattr(cache[0], _SPARE_SLOTS, [(memory, used)])
        return Decoded(last, layer_inputs, cache)


def last_tokens(part: Tensor, count: int) -> Tensor:
    """Shortens returned keys or values for a sliding window, so that they can still grow."""
    shortened = part[:, :, -count:]
    vars(shortened).update(vars(part))
    return shortened


def _allows_tf32() -> bool:
    matmul: Any = torch.backends.cuda.matmul
    if _HAS_FP32_PRECISION:
        return bool(matmul.fp32_precision == "tf32")
    return bool(matmul.allow_tf32)
