"""Tries how the installed transformers would call DeepSpeed's layers, and take their results.

The trial runs on the CPU, in a twin of the model that has no weights. Its layers have DeepSpeed's
own `forward`, around an attention that only looks at what reaches it.
"""

import copy
import inspect
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from ds_jit.deepspeed.repairs import sequence_guard

_PROMPT = 3
_MASK = ((1, 1, 1, 1), (0, 1, 1, 1))  # For the prompt and one more token.


class _FaultError(Exception):
    """Its text completes "DeepSpeed's layers would"."""


def fault_in(stack: Any, layer_class: type, layer_config: Any) -> str | None:
    try:
        with torch.device("cpu"), torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            twin = _twin_of(stack, layer_class, layer_config)
            _run(twin, layer_config.triangular_masking or layer_config.bigscience_bloom)
    except _FaultError as fault:
        return str(fault)
    except Exception as error:
        return f"fail with {error!r}"
    return None


def _twin_of(stack: Any, layer_class: type, layer_config: Any) -> nn.Module:
    # A user's subclass may take other arguments.
    kind = next(each for each in type(stack).__mro__ if each.__module__.startswith("transformers"))
    with torch.device("meta"):
        twin: nn.Module = kind(copy.deepcopy(stack.config))
    if "_prepare_attn_mask" in vars(stack):  # The engine has replaced BLOOM's.
        twin._prepare_attn_mask = stack._prepare_attn_mask
    names = [name for name, module in twin.named_modules() if type(module) is layer_class]
    for number, name in enumerate(names, 1):  # Layer 0 would allocate a workspace.
        parent, _, own_name = name.rpartition(".")
        setattr(twin.get_submodule(parent), own_name, _Layer(layer_config, number))
    return twin._apply(_zeros_without_memory).float().eval()  # type: ignore[no-untyped-call,no-any-return]


def _zeros_without_memory(like: Tensor) -> Tensor:
    dtype = torch.float32 if like.is_floating_point() else like.dtype
    return torch.zeros((), dtype=dtype).expand(like.shape)


def _run(twin: nn.Module, generates: bool) -> None:
    mask = torch.tensor(_MASK)
    tokens = torch.ones_like(mask)
    options = {"return_dict": True, **({"use_cache": True} if generates else {})}
    output = twin(input_ids=tokens[:, :_PROMPT], attention_mask=mask[:, :_PROMPT], **options)
    if output[0].shape[:-1] != (len(mask), _PROMPT):
        raise _FaultError("return their results in the wrong form")
    if generates:
        past = output.past_key_values
        twin(input_ids=tokens[:, _PROMPT:], attention_mask=mask, past_key_values=past, **options)


class _Layer(nn.Module):
    """It has what DeepSpeed's `forward` reads, and stands in for the op's cache too."""

    layer_past = norm_w = norm_b = None

    def __init__(self, config: Any, number: int) -> None:
        super().__init__()
        self.config = copy.copy(config)
        vars(self.config).update(dtype=torch.float32, pre_layer_norm=True, layer_id=number)
        self.attention = _Attention(config)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        from deepspeed.ops.transformer import DeepSpeedTransformerInference

        forward = inspect.unwrap(DeepSpeedTransformerInference.forward)
        if not isinstance(args[0] if args else kwargs["hidden_states"], Tensor):
            raise _FaultError("return their results in the wrong form")
        if sequence_guard.uses_the_op_s_cache(self.config):
            return sequence_guard.checked_call(self, forward, self, args, kwargs)()
        return forward(self, *args, **kwargs)

    def allocate_workspace(self, *_: object) -> None:
        pass

    def mlp(self, hidden: Tensor, *_: object) -> Tensor:
        return hidden

    def _forget_layer(self, _: int) -> None:
        self.attention.keys = None

    def _keys_of_layer(self, _: int) -> Tensor | None:
        return self.attention.keys


class _Attention:
    attn_ob = None

    def __init__(self, config: Any) -> None:
        self._config = config
        self._tokens = 0
        self.keys: Tensor | None = None

    def __call__(
        self, hidden: Tensor, mask: Any, _: object, past: Any, *__: object, **___: object
    ) -> tuple[Any, ...]:
        if hidden.dim() != 3:
            raise _FaultError("return their results in the wrong form")
        held = past if self._config.bigscience_bloom else self.keys
        if self._tokens and held is None:
            raise _FaultError("forget the earlier tokens")
        self._tokens += hidden.shape[1]
        if self._keys_seen_through(mask) != [list(row[: self._tokens]) for row in _MASK]:
            raise _FaultError("drop or misread the padding mask")
        self.keys = torch.zeros(len(hidden), 1, self._tokens, 1)
        return hidden, self.keys, self.keys, None, None

    def _keys_seen_through(self, mask: Any) -> list[list[int]] | None:
        """Which keys the last token of each sequence attends to, as DeepSpeed reads the mask."""
        if not isinstance(mask, Tensor):
            return None
        if self._config.bigscience_bloom:
            is_seen = mask == 0 if mask.dtype is torch.bool else None
        elif mask.dtype is torch.int64:
            is_seen = mask == 1
        else:
            is_seen = mask == 0 if mask.is_floating_point() else None
        if is_seen is None:
            return None
        return is_seen.reshape(len(mask), -1, mask.shape[-1])[:, -1, : self._tokens].int().tolist()
