"""Does the work of a stack's forward with the kernels, for the model as it is at one moment."""

from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from ds_jit._generation.caches import empty_cache, read_past
from ds_jit._generation.conventions import Conventions, uses_flash_attention
from ds_jit._generation.families import Family
from ds_jit._generation.rotary import Rotary, rotary_module_of
from ds_jit._generation.runner import Runner
from ds_jit._generation.unsupported import UnsupportedError
from ds_jit._generation.weights import Stack

# What a call may set, or else the configuration, and what holds if neither does.
_SWITCHES = {
    "use_cache": False,
    "output_attentions": False,
    "output_hidden_states": False,
    "tie_last_hidden_states": True,
    "return_dict": True,
    "torchscript": False,
}


class FastStack:
    """Making or calling one raises UnsupportedError for what is left to the model's own code."""

    def __init__(self, op: Any, stack: Any, family: Family, described: Stack) -> None:
        self._family = family
        self._conventions = Conventions(stack, family)
        self._run = Runner(op, described)
        self.rotary = None if family.position_embedding else Rotary(op, rotary_module_of(stack))
        self.dtype = described.final_norm.weight.dtype
        self.device = described.final_norm.weight.device
        self.width = len(described.final_norm.weight)
        self.cache_name = self._conventions.cache_name
        configured = {name: getattr(stack.config, name, None) for name in _SWITCHES}
        self._switches = _SWITCHES | {name: on for name, on in configured.items() if on is not None}
        windows = [layer.window for layer in described.layers if layer.window]
        is_limited = windows and not self._conventions.has_settled_windows
        self._most_tokens = min(windows) if is_limited else torch.inf

    def empty_cache(self, config: Any) -> Any:
        return empty_cache(self._conventions, config)

    def __call__(self, stack: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        config = stack.config
        given = self._switches | self._conventions.read_arguments(args, kwargs)
        for name in _SWITCHES:
            if type(given[name]) is not bool:
                raise UnsupportedError(f"{name} is a {type(given[name]).__name__}")
        if given["output_attentions"]:
            raise UnsupportedError("the call asks for attention weights")
        use_cache, keeps_states = given["use_cache"], given["output_hidden_states"]
        if keeps_states and not given["tie_last_hidden_states"]:
            raise UnsupportedError("the call asks for the hidden state before the last norm")
        if "cache" in given and not use_cache:
            raise UnsupportedError("a cache is given without use_cache")
        past = read_past(given.get("cache"), self._conventions, config)

        embeddings = self._token_embeddings(stack, given)
        length = past.length + embeddings.shape[1]
        if length > self._most_tokens:
            raise UnsupportedError("the sliding window is full, and transformers is before 4.53")
        mask = _mask(given, embeddings, length)
        positions = _positions(given, embeddings, past.length, config)
        if not self.rotary:
            embeddings = embeddings + stack.wpe(positions)
            if "token_type_ids" in given:
                embeddings = embeddings + stack.wte(given["token_type_ids"])
        _require_no_gradient(stack, [embeddings, *past.tensors])

        rotary = self.rotary.table(embeddings, positions, length) if self.rotary else None
        last, layer_inputs, tensors = self._run(
            *(self._autocast(embeddings), rotary, mask, past.tensors),
            use_cache=use_cache,
            keep_layer_inputs=keeps_states,
        )

        if torch.is_autocast_enabled():  # It would have run a layer norm in float32.
            last = last.to(embeddings.dtype if self.rotary else torch.float32)
            layer_inputs = [each.to(embeddings.dtype) for each in layer_inputs]
        return self._conventions.output(
            last,
            past.updated(tensors, length) if use_cache else None,
            (*layer_inputs, last) if keeps_states else None,
            as_tuple=not given["return_dict"] or given["torchscript"],
        )

    def _token_embeddings(self, stack: Any, given: dict[str, Any]) -> Tensor:
        tokens, embeddings = given.get("input_ids"), given.get("inputs_embeds")
        if (tokens is None) == (embeddings is None):
            raise UnsupportedError("the call needs either input_ids or inputs_embeds")
        if embeddings is None:
            embeddings = getattr(stack, self._family.token_embedding)(tokens)
        if not _is_plain(embeddings, self.device) or embeddings.dim() != 3:
            raise UnsupportedError("the input is no plain tensor of [batch, tokens] on its GPU")
        if not embeddings.numel():
            raise UnsupportedError("the input is empty")
        return embeddings

    def _autocast(self, embeddings: Tensor) -> Tensor:
        if not torch.is_autocast_enabled():
            return embeddings
        is_newer = hasattr(torch, "get_autocast_dtype")
        dtype = torch.get_autocast_dtype("cuda") if is_newer else torch.get_autocast_gpu_dtype()
        if dtype != self.dtype:
            raise UnsupportedError(f"autocast asks for {dtype}, and the weights are {self.dtype}")
        return embeddings.to(dtype)


def _is_plain(value: Any, device: torch.device) -> TypeGuard[Tensor]:
    return type(value) in (Tensor, nn.Parameter) and value.device == device


def _mask(given: dict[str, Any], embeddings: Tensor, length: int) -> Tensor | None:
    mask = given.get("attention_mask")
    if mask is None:
        return None
    if not isinstance(mask, Tensor) or mask.shape != (embeddings.shape[0], length):
        raise UnsupportedError("attention_mask is not of the shape [batch, all tokens so far]")
    return mask if mask.dtype in (torch.int64, torch.bool) else mask != 0


def _positions(given: dict[str, Any], embeddings: Tensor, start: int, config: Any) -> Tensor:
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
    shapes = (1, tokens), (batch, tokens)
    if not _is_plain(positions, embeddings.device) or positions.shape not in shapes:
        raise UnsupportedError("position_ids is no plain tensor of [batch, tokens] on its GPU")
    if tokens > 1 and "position_ids" in given and _may_be_packed(positions, given, config):
        raise UnsupportedError("position_ids may describe several sequences packed into one")
    return positions


def _may_be_packed(positions: Tensor, given: dict[str, Any], config: Any) -> bool:
    mask = given.get("attention_mask")
    is_unmasked = mask is None or (uses_flash_attention(config) and mask.all())
    return bool(is_unmasked and (positions.diff() != 1).any())


def _require_no_gradient(stack: Any, inputs: list[Tensor]) -> None:
    if torch.is_grad_enabled() and any(
        tensor.requires_grad for tensors in (inputs, stack.parameters()) for tensor in tensors
    ):
        raise UnsupportedError("autograd is recording; call the model under torch.no_grad()")
