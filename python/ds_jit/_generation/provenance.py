"""Follows all that a model's code can call, and finds what someone else has put there.

A function's `__module__` proves nothing, because `functools.wraps` copies it. Its globals and the
file of its code say who wrote it.
"""

import contextlib
import functools
import inspect
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

from torch import nn

from ds_jit._generation.bytecode import chains_read_by

# transformers, and the packages whose code it calls itself.
_TRUSTED = {"transformers", "torch", "flash_attn", "kernels", "huggingface_hub", "packaging"}
_TRUSTED |= {"numpy", "typing_extensions", *sys.stdlib_module_names} - {"unittest"}  # No mocks.

# Code here decides the model's result, so what it calls is followed too.
_FOLLOWED = ("transformers.", "torch.nn.modules.", "torch.nn.functional")
_PLUMBING = ("transformers.utils.", "torch.nn.modules.module")

_HOW_A_MODULE_IS_CALLED = ("__call__", "_call_impl", "_compiled_call_impl", "forward")

Binding = tuple[dict[str, Any] | type, str]  # A namespace or a class, and a name in it.


class Provenance:
    """`home` is the modeling module. `keys` choose from transformers' tables of functions."""

    def __init__(self, home: str, keys: Collection[str]) -> None:
        self.strangers: list[str] = []  # Each says what was replaced, and by whose code.
        self.attributes: dict[type, set[str]] = defaultdict(set)  # What it reads of `self`.
        self._names = {"__getitem__", "__len__"}  # What the code reads of any object.
        self._classes: set[type] = set()  # Those of which it may handle an instance.
        self._home = home
        self._keys = keys
        self._bindings: dict[tuple[int, str], Binding] = {}
        self._visited: set[tuple[int, str, type | None]] = set()

    @property
    def bindings(self) -> list[Binding]:
        """The findings hold until one of these is assigned or deleted."""
        return list(self._bindings.values())

    def follow_members(self, owner: type, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.attributes[owner]):
            self.attributes[owner].add(name)
            self._member(owner, name, owner)

    def follow_call(self, module: nn.Module) -> None:
        self.follow_members(type(module), _HOW_A_MODULE_IS_CALLED)
        self.follow_overrides(module)

    def follow_overrides(self, instance: object, ignored: Collection[str | None] = ()) -> None:
        """Follows the callables that are attributes of the instance itself."""
        owner = type(instance)
        for name, value in vars(instance).items():
            if callable(value) and name in self.attributes[owner] and name not in ignored:
                self._visit(value, f"a {owner.__name__}'s {name}", owner)

    def follow_instances(self, *classes: type) -> None:
        """Bytecode does not give a variable's class, so any name may be a member of any class."""
        self._classes.update(classes)
        followed = 0
        while followed < len(self._names) + len(self._classes):
            followed = len(self._names) + len(self._classes)
            for kind in list(self._classes):
                self.follow_members(kind, self._names.intersection(dir(kind)))

    def _member(self, base: type, name: str, owner: type | None) -> None:
        self._bindings[id(base), name] = base, name
        member = next((vars(each)[name] for each in base.__mro__ if name in vars(each)), None)
        self._visit(member, f"{base.__name__}.{name}", owner)

    def _entry(self, namespace: dict[str, Any], name: str) -> Any:
        self._bindings[id(namespace), name] = namespace, name
        return namespace.get(name)

    def _global(self, namespace: dict[str, Any], name: str, *attributes: str) -> None:
        value, label = self._entry(namespace, name), f"{namespace['__name__']}.{name}"
        if isinstance(value, ModuleType):
            if attributes and _package_of(value.__name__) in ("transformers", "torch"):
                self._global(vars(value), *attributes)
        elif isinstance(value, Mapping):
            self._table(value, label)
        elif namespace["__name__"] == self._home and _is_renamed(value, name):
            self.strangers.append(f"{label} has been replaced by {value.__name__}")
        else:
            self._visit(value, label, None)
        if isinstance(value, type):
            self.follow_members(value, attributes[:1])
            if value.__module__ == namespace["__name__"]:
                self._classes.add(value)

    def _table(self, table: Mapping[str, Any], label: str) -> None:
        """One of transformers' registries has a dict on its class and another on the instance."""
        self._classes.add(type(table))
        parts = [table, *vars(type(table)).values(), *getattr(table, "__dict__", {}).values()]
        for part in (each for each in parts if type(each) is dict):
            for key in self._keys:
                self._visit(self._entry(part, key), f"{label}[{key!r}]", None)

    def _visit(self, value: Any, label: str, owner: type | None) -> None:
        if (id(value), label, owner) in self._visited:
            return
        self._visited.add((id(value), label, owner))
        if origin := self._foreign_origin(value):
            self.strangers.append(f"{label} has been replaced by code from {origin}")
            return
        for inner in _wrapped_by(value):
            self._visit(inner, label, owner)
        if type(value) is FunctionType:
            origin = origin_of(value)
            if origin.startswith(_FOLLOWED) and not origin.startswith(_PLUMBING):
                self._body(value, owner)
        elif isinstance(value, nn.Module):  # With the `kernels` package, some functions are.
            self._entry(vars(value), "forward")
            self.follow_call(value)

    def _body(self, function: FunctionType, owner: type | None) -> None:
        code = function.__code__
        self._names.update(code.co_names, (each for each in code.co_consts if type(each) is str))
        for first, *rest in sorted(chains_read_by(code)):
            if first != "self":
                self._global(function.__globals__, first, *rest)
            elif owner:
                self.follow_members(owner, rest[:1])
        if owner and "super" in code.co_names:
            for base in owner.__mro__[1:]:
                self._member(base, code.co_name, owner)

    def _foreign_origin(self, value: Any) -> str | None:
        if not callable(value):
            return None
        origin = origin_of(value)
        is_another_model = origin.startswith("transformers.models.") and origin != self._home
        return origin if is_another_model or _package_of(origin) not in _TRUSTED else None


def origin_of(value: Any) -> str:
    """Gives the module that defines a callable, or the file if it was compiled from other text."""
    if type(value) is FunctionType:
        module, file = value.__globals__.get("__name__", ""), value.__code__.co_filename
        is_from_there = PurePath(file).stem in (module.rpartition(".")[2], "__init__")
        return module if is_from_there or file.startswith("<frozen ") else file
    is_described = isinstance(value, type) or inspect.isbuiltin(value)
    return (value.__module__ if is_described else type(value).__module__) or "builtins"


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _is_renamed(value: Any, name: str) -> bool:
    """One of transformers' functions in the place of another is a patch too."""
    is_theirs = type(value) is FunctionType and origin_of(value).startswith("transformers.")
    return is_theirs and value.__name__ != name


def _wrapped_by(value: Any) -> list[Any]:
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    inner = [inspect.getattr_static(value, "__wrapped__", None)] if callable(value) else []
    for cell in (value.__closure__ or ()) if type(value) is FunctionType else ():
        with contextlib.suppress(ValueError):  # The cell is empty.
            inner.append(cell.cell_contents)
    return inner
