from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from ds_jit import _core
from ds_jit._lexer import SPLICE, code_of

if TYPE_CHECKING:
    from collections.abc import Callable

_KERNEL_MARK = re.compile(r"\b(?:__global__|DS_JIT_KERNEL)\b")
_TYPE_TEMPLATE = re.compile(r"\btemplate\s*<\s*(?:class|typename)\b")


class _Program(Protocol):
    """What a kernel needs of the ds_jit.Program that made it."""

    _source: _core.Source

    def _texts(self) -> list[str]: ...
    def kernel(self, name: str) -> Kernel: ...


class Kernel(_core.Kernel):
    """One kernel of a Program.

    Launch a DS_JIT_KERNEL as `kernel[count](...)`, and a __global__ function as
    `kernel[grid, block](...)` or `kernel[grid, block, shared_bytes, stream](...)`.
    """

    __iter__ = None  # Or Python would iterate by indexing, for ever.

    def __init__(self, program: _Program, name: str) -> None:
        self._program, self._name = program, name
        head = _head_of_declaration(program._texts(), name)
        self._generic = "<" not in name and _TYPE_TEMPLATE.search(head) is not None
        self._portable = "DS_JIT_KERNEL" in head
        super().__init__(program._source, name, self._generic)

    def as_op(self, name: str) -> Callable[..., None]:
        """Registers the kernel as the torch.library op "namespace::name", and returns that.

        The op takes `(count, *arguments)`, or `(grid, block, *arguments, shared_bytes=0)`.
        """
        from ds_jit._torch_op import register

        return register(self, name)

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        name = self._name
        raise TypeError(f"say how much to launch: {name}[count](...) or {name}[grid, block](...)")

    def __reduce__(self) -> tuple[Any, ...]:
        return self._program.kernel, (self._name,)

    def __repr__(self) -> str:
        return f"<ds_jit kernel {self._name}>"


def _head_of_declaration(texts: list[str], name: str) -> str:
    """Returns the text before the kernel's name in its declaration.

    It is only a hint as to whether the kernel is a template, and whether it is portable. If a macro
    declares the kernel, the result is the first `__global__` or `DS_JIT_KERNEL` in the text.
    """
    code = ";".join(code_of(text) for text in texts if _KERNEL_MARK.search(SPLICE.sub("", text)))
    bare_name = re.escape(name.partition("<")[0].rpartition(":")[2])
    call = re.compile(rf"\b{bare_name}\s*\(")
    for statement in re.split(r"[;{}]", code):
        if (mark := _KERNEL_MARK.search(statement)) and (use := call.search(statement, mark.end())):
            return statement[: use.start()]
    return mark[0] if (mark := _KERNEL_MARK.search(code)) else ""
