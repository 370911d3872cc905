"""torch::autograd's Function, backward and grad."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

Tensors = Sequence[Any]  # None stands for an undefined one.
Passes = tuple[Callable[..., Tensors], Callable[..., Tensors]]


@functools.cache
def _function_class(name: str, passes: Passes) -> Any:
    def forward(context: Any, call: object, *_: torch.Tensor) -> tuple[Any, ...]:
        return tuple(passes[0](context, call))

    def backward(context: Any, *gradients: torch.Tensor) -> tuple[Any, ...]:
        return None, *passes[1](context.node, gradients)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type(name, (torch.autograd.Function,), methods)


def apply_function(name: str, passes: Passes, call: object, inputs: Tensors) -> Any:
    return _function_class(name, passes).apply(call, *inputs)


def tell_context(context: Any, method: str, tensors: Tensors) -> None:
    getattr(context, method)(*tensors)


def needs_input_grad(context: Any, index: int) -> bool:
    return bool(context.needs_input_grad[1 + index])


def backward(
    outputs: Tensors,
    gradients: Tensors,
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Tensors,
) -> Tensors:
    torch.autograd.backward(
        outputs, gradients or None, retain_graph, create_graph, inputs=inputs or None
    )
    return ()


def grad(outputs: Tensors, inputs: Tensors, gradients: Tensors, *flags: Any) -> Tensors:
    retain_graph, create_graph, allow_unused = flags
    return torch.autograd.grad(
        outputs, inputs, gradients or None, retain_graph, create_graph, allow_unused=allow_unused
    )
