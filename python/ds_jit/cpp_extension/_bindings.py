"""The Python side of TORCH_LIBRARY."""

import builtins
import functools
from collections.abc import Callable
from typing import Any

import torch


def make_builtin(name: str, *arguments: Any) -> Any:
    return getattr(builtins, name)(*arguments)


def open_library(namespace: str, kind: str) -> Any:
    return torch.library.Library(namespace, kind)  # type: ignore[no-untyped-call]


def define_operator(library: Any, schema: str) -> None:
    library.define(schema.removeprefix(f"{library.ns}::"))


def implement_operator(library: Any, name: str, key: str, function: Callable[..., Any]) -> None:
    name = name.strip().removeprefix(f"{library.ns}::")

    @functools.cache  # The schema may be defined later, by another source.
    def parameters() -> list[Any]:
        packet, _, overload = name.partition(".")
        return torch._C._get_schema(f"{library.ns}::{packet}", overload).arguments

    def kernel(*arguments: Any, **keywords: Any) -> Any:
        """torch leaves out the last arguments if they have their default values."""
        rest = parameters()[len(arguments) :]
        return function(*arguments, *(keywords.get(p.name, p.default_value) for p in rest))

    library.impl(name, kernel, key)
