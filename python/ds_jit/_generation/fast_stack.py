"""Does the work of a stack's forward with the kernels, for the model as it is at one moment."""

from typing import Any

import torch
from torch import Tensor

from ds_jit._generation.caches import read_past
from ds_jit._generation.conventions import Conventions
from ds_jit._generation.families import Family, read_stack
from ds_jit._generation.rotary import Rotary, rotary_module_of
from ds_jit._generation.runner import Runner
from ds_jit._generation.unsupported import UnsupportedError


class FastStack:
    """Both methods raise UnsupportedError for what must be left to the model's own code."""

    def __init__(self, op: Any, stack: Any, family: Family) -> None:
        self._family = family
        self._conventions = Conventions(stack, family)
        try:
            described = read_stack(stack, family)
            self._run = Runner(op, described)
            self._rotary = Rotary(op, rotary_module_of(stack)) if family.has_rotary else None
        except (AttributeError, TypeError, ValueError) as error:
            raise UnsupportedError(str(error)) from error
        self._dtype = described.final_norm.weight.dtype
        windows = [layer.window for layer in described.layers if layer.window]
        is_limited = windows and not self._conventions.has_settled_windows
        self._most_tokens = min(windows) if is_limited else torch.inf

    def __call__(self, stack: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given, config = self._conventions.read_arguments(args, kwargs), stack.config

        def setting(name: str, default: bool) -> bool:
            value = given[name] if name in given else getattr(config, name, None)
            if not isinstance(value, bool | None):
                raise UnsupportedError(f"{name} is a {type(value).__name__}")
            return default if value is None else value

        if setting("output_attentions", False):
            raise UnsupportedError("the call asks for attention weights")
        use_cache, keeps_states = (
            setting("use_cache", False),
            setting("output_hidden_states", False),
        )
        if keeps_states and not setting("tie_last_hidden_states", True):
            raise UnsupportedError("the call asks for the hidden state before the last norm")
        if "cache" in given and not use_cache:
            raise UnsupportedError("a cache is given without use_cache")
        past = read_past(given.get("cache"), self._conventions, config)

        embeddings = self._token_embeddings(stack, given)
        length = past.length + embeddings.shape[1]
        if length > self._most_tokens:
            raise UnsupportedError("the sliding window is full, and transformers is before 4.53")
        mask = _mask(given, embeddings, length)
        positions = _positions(given, embeddings, past.length)
        if not self._rotary:
            embeddings = embeddings + stack.wpe(positions)
            if "token_type_ids" in given:
                embeddings = embeddings + stack.wte(given["token_type_ids"])
        _require_no_gradient(stack, [embeddings, *past.tensors])

        try:
            rotary = self._rotary.table(embeddings, positions, length) if self._rotary else None
            last, layer_inputs, tensors = self._run(
                *(self._autocast(embeddings), rotary, mask, past.tensors),
                use_cache=use_cache,
                keep_layer_inputs=keeps_states,
            )
        except (TypeError, ValueError) as error:
            raise UnsupportedError(str(error)) from error

        if torch.is_autocast_enabled():  # It would have run a layer norm in float32.
            last = last.to(embeddings.dtype if self._rotary else torch.float32)
            layer_inputs = [each.to(embeddings.dtype) for each in layer_inputs]
        return self._conventions.output(
            last,
            past.updated(tensors, length) if use_cache else None,
            (*layer_inputs, last) if keeps_states else None,
            as_tuple=not setting("return_dict", True) or getattr(config, "torchscript", False),
        )

    def _token_embeddings(self, stack: Any, given: dict[str, Any]) -> Tensor:
        tokens, embeddings = given.get("input_ids"), given.get("inputs_embeds")
        if (tokens is None) == (embeddings is None):
            raise UnsupportedError("the call needs either input_ids or inputs_embeds")
        if embeddings is None:
            embeddings = getattr(stack, self._family.token_embedding)(tokens)
        if not isinstance(embeddings, Tensor) or embeddings.dim() != 3:
            raise UnsupportedError("the input is not of the shape [batch, tokens]")
        return embeddings

    def _autocast(self, embeddings: Tensor) -> Tensor:
        if not torch.is_autocast_enabled():
            return embeddings
        is_newer = hasattr(torch, "get_autocast_dtype")
        dtype = torch.get_autocast_dtype("cuda") if is_newer else torch.get_autocast_gpu_dtype()
        if dtype != self._dtype:
            raise UnsupportedError(f"autocast asks for {dtype}, and the weights are {self._dtype}")
        return embeddings.to(dtype)


def _mask(given: dict[str, Any], embeddings: Tensor, length: int) -> Tensor | None:
    mask = given.get("attention_mask")
    if mask is None:
        return None
    if not isinstance(mask, Tensor) or mask.shape != (len(embeddings), length):
        raise UnsupportedError("attention_mask is not of the shape [batch, all tokens so far]")
    return mask if mask.dtype in (torch.int64, torch.bool) else mask != 0


def _positions(given: dict[str, Any], embeddings: Tensor, start: int) -> Tensor:
    """The checks of values wait for the GPU, so they are made only for prompts."""
    batch, tokens, _ = embeddings.shape
    positions: Tensor | None = given.get("position_ids")
    slots: Tensor | None = given.get("cache_position")
    if slots is not None and tokens > 1 and slots.tolist() != list(range(start, start + tokens)):
        raise UnsupportedError("cache_position does not continue the cache")
    if positions is None:
        if slots is None:
            slots = torch.arange(start, start + tokens, device=embeddings.device)
        positions = slots[None]
    elif tokens > 1 and "attention_mask" not in given and (positions.diff() != 1).any():
        raise UnsupportedError("position_ids may describe several sequences packed into one")
    if positions.shape not in ((1, tokens), (batch, tokens)):
        raise UnsupportedError("position_ids is not of the shape [batch, tokens]")
    return positions


def _require_no_gradient(stack: Any, inputs: list[Tensor]) -> None:
    if torch.is_grad_enabled() and any(
        tensor.requires_grad for tensors in (inputs, stack.parameters()) for tensor in tensors
    ):
        raise UnsupportedError("autograd is recording; call the model under torch.no_grad()")
