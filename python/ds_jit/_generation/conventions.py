"""How the installed release of transformers calls a stack, and what it expects back.

This is read from the release's own `forward`, since the families changed in different releases.
"""

import inspect
from typing import Any

from torch import nn

from ds_jit._generation.families import Family, modeling_module_of, stack_class_of
from ds_jit._generation.unsupported import UnsupportedError

_UNDERSTOOD = frozenset(
    (
        *("input_ids", "inputs_embeds", "attention_mask", "position_ids", "token_type_ids"),
        *("cache", "cache_position", "use_cache", "output_hidden_states", "return_dict"),
        "output_attentions",
    )
)


class Conventions:
    def __init__(self, stack: nn.Module, family: Family) -> None:
        forward = vars(stack_class_of(stack))["forward"]
        self._parameters = list(inspect.signature(forward).parameters)[1:]
        self.cache_name = "cache" if "cache" in self._parameters else "past_key_values"
        self._output_class = getattr(modeling_module_of(stack), family.output_class)

        names_used = inspect.unwrap(forward).__code__.co_names
        self.takes_cache_objects = "DynamicCache" in names_used
        self.takes_tuples = not self.takes_cache_objects or "to_legacy_cache" in names_used
        # Before, what a sliding window hid depended on the release and on the kind of attention.
        self.has_settled_windows = "create_sliding_window_causal_mask" in names_used

    def read_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Returns those that are not None, by name. The past is named "cache"."""
        given = [*zip(self._parameters, args, strict=False), *kwargs.items()]
        renamed = {"past_key_values": "cache", self.cache_name: "cache"}
        named = {renamed.get(name, name): value for name, value in given}
        if len(named) < len(args) + len(kwargs):
            raise UnsupportedError("an argument is given twice, or there are too many")
        arguments = {name: value for name, value in named.items() if value is not None}
        if unknown := arguments.keys() - _UNDERSTOOD:
            raise UnsupportedError(f"the call has {', '.join(sorted(unknown))}")
        return arguments

    def output(self, last: Any, cache: Any, hidden_states: Any, *, as_tuple: bool) -> Any:
        if as_tuple:
            return tuple(each for each in (last, cache, hidden_states) if each is not None)
        return self._output_class(
            last_hidden_state=last, hidden_states=hidden_states, **{self.cache_name: cache}
        )


def attention_of(config: Any) -> str:
    return getattr(config, "_attn_implementation", None) or "eager"


def uses_flash_attention(config: Any) -> bool:
    return attention_of(config) == "flash_attention_2"
