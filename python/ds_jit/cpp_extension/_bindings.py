"""The Python side of PYBIND11_MODULE and TORCH_LIBRARY."""

import builtins
import functools
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar

import torch


def make_builtin(name: str, *arguments: Any) -> Any:
    return getattr(builtins, name)(*arguments)


def is_builtin(value: object, name: str) -> bool:
    return isinstance(value, getattr(builtins, name))


def items_of(value: object) -> list[Any] | None:
    return list(value.items()) if isinstance(value, dict) else None


def read_part(owner: Any, key: Any, is_item: bool) -> Any:
    return owner[key] if is_item else getattr(owner, key)


def write_part(owner: Any, key: Any, is_item: bool, value: Any) -> None:
    if is_item:
        owner[key] = value
    else:
        setattr(owner, key, value)


def add_submodule(parent: ModuleType, name: str, doc: str) -> Any:
    return vars(parent).setdefault(name, ModuleType(f"{parent.__name__}.{name}", doc))


class _Enum(int):
    """Unlike an enum.IntEnum, it can gain members after it is made."""

    __members__: ClassVar[dict[str, "_Enum"]]

    @classmethod
    def _add(cls, name: str, number: int) -> None:
        cls.__members__[name] = member = cls(number)
        setattr(cls, name, member)

    @classmethod
    def _export_to(cls, scope: object) -> None:
        for name, member in cls.__members__.items():
            setattr(scope, name, member)

    @property
    def value(self) -> int:
        return int(self)

    @property
    def name(self) -> str:
        return next((name for name, each in self.__members__.items() if each == self), "???")

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


def add_enum(scope: ModuleType, name: str) -> type:
    made = type(name, (_Enum,), {"__members__": {}, "__module__": scope.__name__})
    setattr(scope, name, made)
    return made


def number_in_enum(value: Any, enum: type | None) -> int | None:
    return int(value) if enum and isinstance(value, int) and type(value) is enum else None


def member_of_enum(enum: type[_Enum] | None, number: int) -> _Enum:
    if enum is None:
        raise TypeError("the extension returned an enum that no pybind11::enum_ has registered")
    return next((each for each in enum.__members__.values() if each == number), enum(number))


def describe_mismatch(
    name: str, signatures: list[tuple[str, list[str]]], arguments: list[Any], keywords: list[str]
) -> TypeError:
    def described(signature: str, names: list[str]) -> str:
        types = re.sub(r".*Parameters = <(.*)>\]", r"\1", signature)
        return f"({types})" + (f", named ({', '.join(names)})" if names else "")

    labels = [""] * (len(arguments) - len(keywords)) + [f"{keyword}=" for keyword in keywords]
    given = [label + type(each).__name__ for label, each in zip(labels, arguments, strict=True)]
    accepted = " or ".join(described(*each) for each in signatures)
    return TypeError(
        f"{name}(): incompatible function arguments ({', '.join(given)}); it takes {accepted}"
    )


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
