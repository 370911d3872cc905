"""Calls an ATen function with the arguments of a C++ call.

C++ gives every argument by position, with the outputs first and four of them folded into one
TensorOptions. The types of the arguments choose the overload, as they would for a C++ compiler.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ds_jit.cpp_extension._enums import keywords_of

Function = Callable[..., Any]

_FOLDED = ["dtype", "layout", "device", "pin_memory"]
_OPTIONS = "TensorOptions"
_EMPTY_BRACES: type = tuple  # What `{}` arrives as.

# For each type of a schema, the types that fit it, from the best to the worst.
_FITS: dict[str, tuple[type, ...]] = {
    "Tensor": (torch.Tensor,),
    "int": (int, bool),
    "float": (float, int),
    "number": (complex, float, int, bool),  # A Scalar, which is worse than int for an int.
    "bool": (bool,),
    "str": (str,),
    "ScalarType": (torch.dtype,),
    "Layout": (torch.layout,),
    "MemoryFormat": (torch.memory_format,),
    "Device": (torch.device, str),
    "List[int]": (list, _EMPTY_BRACES, int),
    "List": (list, _EMPTY_BRACES),
    _OPTIONS: (bytes, torch.dtype, torch.device, torch.layout, _EMPTY_BRACES),
}


class _Parameter(NamedTuple):
    name: str
    kind: str  # Its type in the schema.
    is_optional: bool
    has_default: bool
    is_keyword: bool

    def misfit(self, given: type) -> int | None:
        """0 for the best fit, and None if an argument of that type does not fit at all."""
        if self.is_optional and given in (type(None), _EMPTY_BRACES):
            return 0
        fits = _FITS.get(self.kind) or _FITS.get(self.kind.partition("[")[0], ())
        given = torch.Tensor if issubclass(given, torch.Tensor) else given
        if (self.kind, given) == ("bool", int):
            return 10  # ATen takes the 0 of std(0) for an axis.
        return fits.index(given) if given in fits else None


def forwarder(name: str) -> Function:
    plans: dict[tuple[type, ...], Function] = {}

    def forward(*arguments: Any) -> Any:
        types = tuple(map(type, arguments))
        plan = plans.get(types) or plans.setdefault(types, _plan(name, types))
        return plan(arguments)

    return forward


def overloads_of(name: str) -> list[Any]:
    """Those that C++ has under this name. TorchScript's own have no kernel."""
    packet = getattr(torch.ops.aten, name.removesuffix("_out"), None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    return [
        overload
        for overload in overloads
        if torch._C._dispatch_has_kernel(overload.name())
        and any(map(_is_output, overload._schema.arguments)) == name.endswith("_out")
    ]


def _is_output(argument: Any) -> bool:
    return bool(argument.kwarg_only and argument.alias_info and argument.alias_info.is_write)


def _parameters_of(overload: Any) -> list[_Parameter]:
    arguments = sorted(overload._schema.arguments, key=lambda each: not _is_output(each))
    parameters = []
    for each in arguments:
        is_optional = isinstance(each.real_type, torch.OptionalType)
        text = str(each.real_type.getElementType() if is_optional else each.real_type)
        text = text.replace("SymInt", "int")
        parameters.append(
            _Parameter(each.name, text, is_optional, each.has_default_value(), each.kwarg_only)
        )
    names = [each.name for each in parameters]
    for first in range(len(names)):
        if names[first : first + len(_FOLDED)] == _FOLDED:
            parameters[first : first + len(_FOLDED)] = [_Parameter("", _OPTIONS, False, True, True)]
    return parameters


def _plan(name: str, types: tuple[type, ...]) -> Function:
    candidates = []
    for overload in overloads_of(name):
        parameters = _parameters_of(overload)
        misfits = [each.misfit(given) for each, given in zip(parameters, types, strict=False)]
        is_complete = all(each.has_default for each in parameters[len(types) :])
        if is_complete and len(types) <= len(parameters) and None not in misfits:
            candidates.append((sum(filter(None, misfits)), overload, parameters))
    if not candidates:
        given = ", ".join(each.__name__ for each in types)
        raise TypeError(f"torch {torch.__version__} has no at::{name} that takes ({given})")
    _, overload, parameters = min(candidates, key=lambda each: each[0])
    arrange = _arranger(parameters[: len(types)], types)
    through_ops, binding = arrange(overload), _binding_of(name)
    if binding is None:
        return through_ops
    through_binding = arrange(binding)

    def call(arguments: tuple[Any, ...]) -> Any:
        try:
            return through_binding(arguments)
        except TypeError:  # Python has no such overload, and nothing has been changed.
            return through_ops(arguments)

    return call


def _binding_of(name: str) -> Function | None:
    """torch's own binding, which takes a third of the time of torch.ops."""
    if name == "to":
        return None  # Python's is written by hand, with other parameters.
    name = name.removesuffix("_out")
    function = getattr(torch._C._VariableFunctions, name, None)
    return function or getattr(torch._C._TensorBase, name, None)


def _arranger(
    parameters: list[_Parameter], types: tuple[type, ...]
) -> Callable[[Function], Function]:
    """Gives the quickest way to call a function with such arguments."""
    unfitted = [i for i, each in enumerate(parameters) if _needs_fitting(each, types[i])]
    positional = [i for i, each in enumerate(parameters) if not each.is_keyword]
    named = [(each.name, i) for i, each in enumerate(parameters) if each.is_keyword and each.name]
    options = next((i for i, each in enumerate(parameters) if each.kind == _OPTIONS), None)

    def call(function: Function, given: tuple[Any, ...]) -> Any:
        arguments = list(given)
        for i in unfitted:
            arguments[i] = _fitted(parameters[i], given[i])
        keywords = {name: arguments[i] for name, i in named}
        if options is not None and arguments[options]:
            keywords.update(keywords_of(arguments[options]))
        requires_grad = keywords.pop("requires_grad", False)
        result = function(*[arguments[i] for i in positional], **keywords)
        return result.requires_grad_() if requires_grad else result

    def arrange(function: Function) -> Function:
        if not unfitted and len(positional) == len(parameters):
            return lambda given: function(*given)
        if not unfitted and (positional, named, options) == ([0], [], 1):  # As in at::empty.
            return lambda given: function(given[0], **keywords_of(given[1]))
        return functools.partial(call, function)

    return arrange


def _needs_fitting(parameter: _Parameter, given: type) -> bool:
    is_converted = (parameter.kind, given) in (("List[int]", int), ("bool", int), ("int", bool))
    return is_converted or given is _EMPTY_BRACES


def _fitted(parameter: _Parameter, argument: Any) -> Any:
    if isinstance(argument, _EMPTY_BRACES):
        return None if parameter.is_optional else []
    if parameter.kind == "List[int]":
        return [argument]
    return bool(argument) if parameter.kind == "bool" else int(argument)
