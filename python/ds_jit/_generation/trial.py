"""Compares the kernels with a stack's own forward on a few tokens, one layer at a time.

Each of the model's layers is given the input that the kernels gave theirs. Rounding then does not
pile up, so a change to one layer stands out in a deep model too.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ds_jit._generation.families import Family
from ds_jit._generation.fast_stack import FastStack
from ds_jit._generation.rotary import is_rotary
from ds_jit._generation.unsupported import UnsupportedError

_TOKENS = 8
_PROMPT, _SEQUEL = slice(0, 5), slice(5, _TOKENS)
_SPREAD = 0.02  # That of embeddings. Larger inputs would drown what the first layers add.

# Of what a layer adds to its input. float32 may be multiplied as TF32, which rounds like float16.
_TOLERANCES = {torch.float32: 0.01, torch.float16: 0.01, torch.bfloat16: 0.08}

# Huge attention scores, such as Qwen2's, magnify rounding beyond those. The model then differs as
# much from itself at later positions, which change its rounding and nothing else. A wrong
# rotation would do that too, so the allowance has a limit, in tolerances.
_LATER, _MARGIN, _MOST_ALLOWANCE = 100, 10, 7


def require_agreement(fast: FastStack, stack: nn.Module, family: Family) -> None:
    with torch.no_grad(), torch.autocast("cuda", enabled=False):
        trial = _Trial(fast, stack, family)
        theirs = trial.own_outputs(first_position=0)
        tolerance = _TOLERANCES[fast.dtype]
        excess = trial.distances(trial.outputs, theirs) - tolerance
        if not (excess <= 0).all() and fast.rotary and fast.rotary.takes_any_position:
            noise = trial.distances(trial.own_outputs(_LATER), theirs)
            excess -= (_MARGIN * noise).clamp(max=_MOST_ALLOWANCE * tolerance)
    for index, each in enumerate(excess.tolist()):
        if not each <= 0:
            raise UnsupportedError(
                f"in a short trial, the kernels gave another result for {family.layers}.{index}; "
                "undo what was changed there"
            )


class _Trial:
    """Outputs are [layers, 1, tokens, width], and those of the last layer are normalised."""

    def __init__(self, fast: FastStack, stack: nn.Module, family: Family) -> None:
        self._fast = fast
        self._stack = stack
        self._family = family
        generator = torch.Generator().manual_seed(0)  # The user's random numbers must not change.
        noise = torch.randn(1, _TOKENS, fast.width, generator=generator, device="cpu")
        self._embeddings = (_SPREAD * noise).to(fast.device, fast.dtype)

        def run_kernels(twin: Any, _: slice, arguments: dict[str, Any]) -> tuple[Any, Any]:
            _, cache, states = fast(twin, (), {**arguments, "output_hidden_states": True})[:]
            return states, cache

        states = self._in_two_calls(run_kernels, first_position=0)
        self.outputs = states[1:]
        self._inputs = states[:-1].clone()
        self._inputs[-1] = getattr(stack, family.final_norm)(states[-2])

    def own_outputs(self, first_position: int) -> Tensor:
        def run_model(twin: Any, part: slice, arguments: dict[str, Any]) -> tuple[Any, Any]:
            outputs = _feed_layers(twin, self._family, self.outputs[:, :, part].clone())
            last, cache = type(twin).forward(twin, **arguments, output_hidden_states=False)[:2]
            return [*outputs, last], cache

        try:
            return self._in_two_calls(run_model, first_position).view_as(self.outputs)
        except torch.cuda.OutOfMemoryError:
            raise
        except Exception as error:  # The user's call may differ enough to succeed.
            raise UnsupportedError(f"that forward raised {error!r} in a short trial") from error

    def distances(self, actual: Tensor, expected: Tensor) -> Tensor:
        """For each layer, the error beyond one rounding, as a share of what the layer adds."""
        errors, sizes, added = (
            torch.linalg.vector_norm(expected.float() - other, dim=-1)
            for other in (actual, 0, self._inputs)
        )
        beyond = (errors - torch.finfo(expected.dtype).eps * sizes).clamp(min=0)
        shares: Tensor = torch.where(beyond == 0, 0, beyond / added)
        return shares.mean((1, 2))

    def _in_two_calls(
        self, call: Callable[[Any, slice, dict[str, Any]], tuple[Any, Any]], first_position: int
    ) -> Tensor:
        """A prompt, and then more tokens with its cache and a mask that hides one of its own."""
        slots = torch.arange(_TOKENS, device=self._fast.device)[None]
        cache, results = self._fast.empty_cache(self._stack.config), []
        with _rotary_state_kept(self._stack):
            for part, mask in (_PROMPT, None), (_SEQUEL, (slots != 2).long()):
                twin = _twin_of(self._stack)
                if name := self._family.position_embedding:  # The user's may have a state or hooks.
                    vars(twin)[name] = lambda _: self._embeddings.new_zeros(())
                arguments = {
                    "inputs_embeds": self._embeddings[:, part].clone(),
                    "position_ids": first_position + slots[:, part],
                    "attention_mask": mask,
                    self._fast.cache_name: cache,
                    "use_cache": True,
                    "output_attentions": False,
                }
                states, cache = call(twin, part, arguments)
                results.append(torch.stack(states))
        return torch.cat(results, 2)


def _twin_of(module: nn.Module) -> Any:
    """It has the module's weights and children, and can be changed without a trace."""
    twin = object.__new__(type(module))
    vars(twin).update(vars(module), _modules=dict(module._modules), _forward_hooks={})
    vars(twin).pop("forward", None)
    return twin


def _feed_layers(twin: Any, family: Family, substitutes: Tensor) -> list[Tensor]:
    """Each layer but the last passes on its substitute, and its output goes to the list."""
    outputs: list[Tensor] = []

    def exchange(_layer: nn.Module, _arguments: Any, output: Any) -> Any:
        substitute = substitutes[len(outputs)]
        outputs.append(output if isinstance(output, Tensor) else output[0])
        return substitute if isinstance(output, Tensor) else (substitute, *output[1:])

    layers = list(map(_twin_of, twin._modules[family.layers]))
    for layer in layers[:-1]:
        layer._forward_hooks[-1] = exchange
    twin._modules[family.layers] = nn.ModuleList(layers)
    return outputs


@contextlib.contextmanager
def _rotary_state_kept(stack: nn.Module) -> Iterator[None]:
    """Dynamic rope scaling remembers the longest sequence, and a short one would reset it."""
    modules = filter(is_rotary, stack.modules())
    saved = [(each, dict(each)) for module in modules for each in (vars(module), module._buffers)]
    try:
        yield
    finally:
        for state, before in saved:
            state.update(before)
