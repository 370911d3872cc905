"""The parts of an extension's pybind11 that are shorter in Python."""

import functools
import inspect
import operator
import re
import weakref
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from types import BuiltinFunctionType, ModuleType
from typing import Any

import torch

_final_classes: set[type] = set()


class StaticProperty(property):
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return super().__get__(owner, owner)

    def __set__(self, target: object, value: object) -> None:
        super().__set__(target if isinstance(target, type) else type(target), value)


class _Metaclass(type):
    def __init__(cls, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        for base in _final_classes.intersection(cls.__bases__):
            raise TypeError(f"type '{base.__name__}' is not an acceptable base type")

    def __setattr__(cls, name: str, value: object) -> None:
        present = next((vars(each)[name] for each in cls.__mro__ if name in vars(each)), None)
        if isinstance(present, StaticProperty) and not isinstance(value, StaticProperty):
            present.__set__(cls, value)
        else:
            super().__setattr__(name, value)


def make_metaclass(base: type) -> type:
    """Other libraries know it by its name."""
    return type("pybind11_type", (_Metaclass, base), {"__module__": "pybind11_builtins"})


def _refuse_construction(self: object, /, *arguments: object, **keywords: object) -> None:
    raise TypeError(f"{type(self).__module__}.{type(self).__name__}: No constructor defined!")


def make_class(
    metaclass: type,
    scope: Any,
    name: str,
    bases: list[type],
    root: type,
    doc: str | None,
    has_dict: bool,
    is_final: bool,
) -> type:
    is_nested = isinstance(scope, type)
    members = {
        "__doc__": doc,
        "__init__": _refuse_construction,  # A base's constructor would make only a base.
        "__module__": scope.__module__ if is_nested else getattr(scope, "__name__", None),
        "__qualname__": f"{scope.__qualname__}.{name}" if is_nested else name,
    }
    if not any(issubclass(base, root) for base in bases):
        bases.append(root)
    made: type = metaclass(name, tuple(bases), members if has_dict else members | {"__slots__": ()})
    if is_final:
        _final_classes.add(made)
    if scope is not None:
        setattr(scope, name, made)
    return made


def copy_module(source: ModuleType, target: ModuleType) -> None:
    """The target keeps what an import would have set."""
    own = ("__name__", "__spec__", "__loader__", "__package__")
    vars(target).update({name: value for name, value in vars(source).items() if name not in own})


def find_override(self: object, name: str) -> Any:
    method = getattr(self, name, None)
    if isinstance(getattr(method, "__func__", method), BuiltinFunctionType):
        return None
    # The override may be calling the method of its base, which must not call it back.
    caller = (frame := inspect.currentframe()) and frame.f_back
    code = caller and caller.f_code
    if caller and code and code.co_name == name and code.co_argcount:
        return None if caller.f_locals.get(code.co_varnames[0]) is self else method
    return method


def keep_alive(nurse: object, patient: object) -> None:
    weakref.finalize(nurse, id, patient).atexit = False


class IteratorCalling(Iterator[Any]):
    def __init__(self, advance: Callable[[object], Any]) -> None:
        self._advance = advance

    def __next__(self) -> Any:
        return self._advance(self)


def complete_enum(enum: Any, is_arithmetic: bool, converts_to_int: bool) -> None:
    """The class has a constructor and `__int__`."""
    members: dict[str, Any] = {}

    def add_member(name: str, member: object) -> None:
        if members.setdefault(name, member) is not member:
            raise ValueError(f'{enum.__name__}: element "{name}" already exists!')
        type.__setattr__(enum, name, member)

    def equals(self: Any, other: Any) -> bool:
        if converts_to_int:
            return other is not None and bool(int(self) == other)
        return type(other) is type(self) and int(self) == int(other)

    def name_of(self: Any) -> str:
        return next((name for name, each in members.items() if int(each) == int(self)), "???")

    def binary(apply: Callable[[int, int], object]) -> Callable[[Any, Any], object]:
        def method(self: Any, other: Any) -> object:
            if not converts_to_int and type(other) is not type(self):
                raise TypeError("Expected an enumeration of matching type!")
            return apply(int(self), int(other))

        return method

    enum._add_member = staticmethod(add_member)
    enum.__members__ = StaticProperty(lambda _: dict(members))
    enum.name, enum.value = property(name_of), property(int)
    enum.__str__ = lambda self: f"{enum.__name__}.{name_of(self)}"
    enum.__repr__ = lambda self: f"<{enum.__name__}.{name_of(self)}: {int(self)}>"
    enum.__eq__ = equals
    enum.__hash__ = enum.__index__ = enum.__getstate__ = vars(enum)["__int__"]
    enum.__setstate__ = vars(enum)["__init__"]
    for name in ("lt", "le", "gt", "ge") if is_arithmetic else ():
        setattr(enum, f"__{name}__", binary(getattr(operator, name)))
    if is_arithmetic and converts_to_int:
        enum.__and__ = enum.__rand__ = binary(operator.and_)
        enum.__or__ = enum.__ror__ = binary(operator.or_)
        enum.__xor__ = enum.__rxor__ = binary(operator.xor)
        enum.__invert__ = lambda self: ~int(self)


@functools.cache
def pybind11_takes_int_as_float() -> bool:
    """Whether, in the release that this torch builds with, an int needs no conversion to be one."""
    header = Path(torch.__file__).with_name("include") / "pybind11/detail/common.h"
    text = header.read_text(errors="replace") if header.exists() else ""
    release = re.findall(r"#define PYBIND11_VERSION_M(?:AJOR|INOR) (\d+)", text)
    return [*map(int, release)] >= [3, 1]


def dtype_of_format(text: str, item_size: int) -> Any:
    """A long has whatever size the buffer says."""
    import numpy

    order, code = (text[0], text[1:]) if text[0] in "@=<>!" else ("=", text)
    kind = numpy.dtype({"Zf": "F", "Zd": "D", "Zg": "G"}.get(code, code)).kind
    return numpy.dtype(f"{ {'@': '=', '!': '>'}.get(order, order) }{kind}{item_size}")


def evaluate(text: str, mode: str, variables: dict[str, Any], local_variables: Any) -> Any:
    """A raw string literal that begins with a new line may be indented."""
    import textwrap

    code = compile(textwrap.dedent(text) if text.startswith("\n") else text, "<string>", mode)
    return eval(code, variables, local_variables)


def microseconds_in(span: object) -> int | None:
    return span // timedelta(microseconds=1) if isinstance(span, timedelta) else None


def since_epoch(moment: object) -> timedelta | None:
    """Like pybind11, it takes any time as a local one."""
    if isinstance(moment, time):
        moment = datetime.combine(date(1970, 1, 1), moment)
    elif isinstance(moment, date) and not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    if not isinstance(moment, datetime):
        return None
    seconds = moment.replace(tzinfo=None, microsecond=0).timestamp()
    return timedelta(seconds=seconds, microseconds=moment.microsecond)


def after_epoch(span: timedelta) -> datetime:
    seconds = span // timedelta(seconds=1)
    return datetime.fromtimestamp(seconds).replace(microsecond=span.microseconds)
