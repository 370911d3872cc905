"""The Python side of TORCH_LIBRARY."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ds_jit.cpp_extension._torch.enums import TAGS


class Library(NamedTuple):
    namespace: str
    registrar: Any  # Unlike a torch.library.Library, it follows the rules of C++.


_libraries: list[Library] = []  # torch forgets the operators of one that is freed.


def open_library(namespace: str, kind: str, file: str, line: int) -> Library:
    registrar = torch._C._dispatch_library(kind, namespace, "", file, line)
    _libraries.append(Library(namespace, registrar))
    return _libraries[-1]


def define_operator(library: Library, schema: str, tags: list[int]) -> None:
    known = tuple(TAGS[number] for number in tags if TAGS[number] is not None)
    takes_tags = torch.__version__ >= "2.2"
    library.registrar.define(schema, "", *([known] if takes_tags else []))


def _by_position(operator: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.cache  # The schema may be defined later, by another source.
    def parameters() -> list[Any]:
        name, _, overload = operator.partition(".")
        return torch._C._get_schema(name, overload).arguments

    def kernel(*arguments: Any, **keywords: Any) -> Any:
        """torch leaves out the last arguments if they have their default values."""
        rest = parameters()[len(arguments) :]
        return function(*arguments, *(keywords.get(p.name, p.default_value) for p in rest))

    return kernel


def implement_operator(
    library: Library, name: str, key: str, function: Callable[..., Any] | None
) -> None:
    """With no function, the key falls through."""
    operator = f"{library.namespace}::{name.strip().removeprefix(f'{library.namespace}::')}"
    taken = _by_position(operator, function) if function else torch.library.fallthrough_kernel
    library.registrar.impl(operator, key, taken)
