"""Calls one overload of an operator through torch.ops, with every argument given by position."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import torch

HEADERS_VERSION = "2.16"  # The release whose operators extensions are compiled against.

Call = Callable[[Sequence[Any]], Any]


def _overload(namespace: str, name: str, overload: str) -> Any:
    packet = getattr(getattr(torch.ops, namespace), name, None)
    return getattr(packet, overload or "default", None)


def _caller(overload: Any, count: int) -> Call:
    """It takes the first `count` arguments. The others have defaults."""
    parameters = overload._schema.arguments[:count]
    keywords = [each.name for each in parameters if each.kwarg_only]
    positional = count - len(keywords)
    function, no_overrides = overload._op, torch._C.DisableTorchFunction

    def call(arguments: Sequence[Any]) -> Any:
        named = dict(zip(keywords, arguments[positional:], strict=True)) if keywords else {}
        with no_overrides():
            return function(*arguments[:positional], **named)

    return call


def _lack_of(what: str) -> RuntimeError:
    return RuntimeError(
        f"the extension uses {what}, which torch {torch.__version__} lacks; "
        f"torch {HEADERS_VERSION} has it"
    )


def _is_default(value: Any, default: str) -> bool:
    try:
        return bool(ast.literal_eval(default) == value)
    except (ValueError, SyntaxError):  # It has none, or it is a name.
        return False


def find_operator(name: str, parameters: str, results: int) -> Call:
    """`parameters` is as in "self other alpha=1". The installed torch may have fewer or more."""
    packet, _, overload_name = name.partition(".")
    overload = _overload("aten", packet, overload_name)
    if overload is None:
        raise _lack_of(f"aten::{name}")
    ours = dict(each.partition("=")[::2] for each in parameters.split())
    theirs = overload._schema.arguments
    names = [each.name for each in theirs]
    if len(overload._schema.returns) == results:
        if len(ours) == len(theirs):
            return _caller(overload, len(ours))
        if all(each.name in ours or each.has_default_value() for each in theirs):
            return _adapter(name, overload, ours, names)
    raise _lack_of(f"aten::{name} with the parameters ({', '.join(ours)}) and {results} results")


def _adapter(name: str, overload: Any, ours: dict[str, str], theirs: list[str]) -> Call:
    def call(arguments: Sequence[Any]) -> Any:
        given = dict(zip(ours, arguments, strict=True))
        for parameter, default in ours.items():
            if parameter not in theirs and not _is_default(given.pop(parameter), default):
                raise _lack_of(f"the parameter {parameter} of aten::{name}")
        with torch._C.DisableTorchFunction():
            return overload._op(**given)

    return call


def find_by_name(name: str, overload_name: str) -> tuple[Call, int]:
    namespace, _, packet = name.partition("::")
    overload = _overload(namespace, packet, overload_name)
    if overload is None:
        raise RuntimeError(f"Could not find schema for {name}.{overload_name}")
    schema = overload._schema
    return _caller(overload, len(schema.arguments)), len(schema.returns)


def call_boxed(found: tuple[Call, int], arguments: list[Any]) -> Sequence[Any]:
    call, results = found
    returned = call(arguments)
    return [returned] if results == 1 else returned or []


_STABLE_LETTERS = {
    "TensorType": "T",
    "IntType": "I",
    "SymIntType": "I",
    "FloatType": "F",
    "BoolType": "B",
    "StringType": "W",
    "DeviceObjType": "D",
    "GeneratorType": "G",
    "OptionalType": "?",
    "ListType": "[",
}


def _stable_type(of: Any) -> str:
    if of.kind() not in _STABLE_LETTERS:
        raise NotImplementedError(f"torch's stable interface cannot pass a {of}")
    return _STABLE_LETTERS[of.kind()] + "".join(map(_stable_type, of.containedTypes()))


def stable_types(name: str, overload_name: str) -> list[list[str]]:
    """Those of the arguments and those of the results. "?[I" is an optional list of integers."""
    schema = torch._C._get_schema(name, overload_name)
    return [[_stable_type(each.type) for each in of] for of in (schema.arguments, schema.returns)]
