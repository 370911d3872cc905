"""A kernel as a torch.library op."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from ds_jit._errors import CompileError, Error


class _Kernel(Protocol):
    """What an op needs of the kernel that it launches."""

    _name: str
    _portable: bool
    _generic: bool

    def __getitem__(self, shape: Any, /) -> Callable[..., None]: ...
    def _parameters(self, portable: bool, on_gpu: bool, /) -> list[tuple[str, bool]]: ...


@dataclass
class _Registration:
    schema: str
    kernel: _Kernel
    library: torch.library.Library  # The op lasts as long as this does.

    def launch(self, size: int | list[int], *arguments: Any) -> None:
        self.kernel[size](*arguments)

    def launch_grid(
        self, grid: list[int], block: list[int], *arguments: Any, shared_bytes: int = 0
    ) -> None:
        self.kernel[grid, block, shared_bytes](*arguments)


_registrations: dict[str, _Registration] = {}
_lock = threading.Lock()


def register(kernel: _Kernel, name: str) -> Callable[..., None]:
    if not isinstance(name, str):
        raise TypeError(f"name is a {type(name).__name__}; pass a str such as 'mylib::saxpy'")
    parts = re.fullmatch(r"(?:([A-Za-z_]\w*)::)?([A-Za-z_]\w*)", name, re.ASCII)
    if not parts:
        raise ValueError(f"{name!r} is not an op's name; give one such as 'mylib::saxpy'")
    namespace, op = parts[1] or "ds_jit", parts[2]
    schema, ops = _schema_of(kernel), getattr(torch.ops, namespace)

    with _lock:
        registration = _registrations.get(f"{namespace}::{op}")
        if registration and registration.schema == schema:
            registration.kernel = kernel  # A notebook's cell was edited and run again.
        elif hasattr(ops, op):
            raise ValueError(f"{namespace}::{op} is already another op; choose another name")
        else:
            _registrations[f"{namespace}::{op}"] = _define(namespace, op, schema, kernel)
    overload: Callable[..., None] = getattr(ops, op).default
    return overload


def _define(namespace: str, op: str, schema: str, kernel: _Kernel) -> _Registration:
    library: Any = torch.library.Library(namespace, "FRAGMENT")  # type: ignore[no-untyped-call]
    registration = _Registration(schema, kernel, library)
    launch = registration.launch if kernel._portable else registration.launch_grid
    library.define(op + schema)
    library.impl(op, launch, "CompositeExplicitAutograd")
    library.impl(op, lambda *arguments, **keywords: None, "Meta")
    return registration


def _schema_of(kernel: _Kernel) -> str:
    fields = []
    parameters, size = _parameters_of(kernel), "SymInt count"
    if parameters[:1] == [("shape", False)]:
        parameters, size = parameters[1:], "SymInt[] shape"
    for number, (kind, written) in enumerate(parameters, 1):
        if kind == "struct":
            raise TypeError(f"argument {number} of {kernel._name} is a struct; pass its members")
        if kind == "Tensor":
            kind = f"Tensor(a{number}!)?" if written else "Tensor?"
        elif kind == "float" and kernel._generic:
            kind = "Scalar"  # It may be a T, and T an integer.
        fields.append(f"{kind} arg{number}")
    if kernel._portable:
        return f"({', '.join([size, *fields])}) -> ()"
    fields = ["SymInt[] grid", "SymInt[] block", *fields, "*", "SymInt shared_bytes=0"]
    return f"({', '.join(fields)}) -> ()"


def _parameters_of(kernel: _Kernel) -> list[tuple[str, bool]]:
    """Finds the parameters without initialising CUDA.

    Ops are registered at import time, before a rank has chosen its GPU.
    """
    if not kernel._portable:
        return kernel._parameters(False, True)
    try:
        return kernel._parameters(True, False)
    except CompileError as on_cpu:
        try:
            return kernel._parameters(True, True)  # Its body may be for GPUs alone.
        except Error:
            raise on_cpu from None
