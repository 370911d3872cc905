"""Defines ds_jit.Program. The modules beside this one read its source, and an extension's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from ds_jit import _core

TYPE_CHECKING = False  # These, with typing and re, would triple the time of `import ds_jit`.
if TYPE_CHECKING:
    from typing import Any

    from ds_jit._kernel import Kernel


class Program:
    """C++ or CUDA source. Each of its kernels is compiled when it is first launched.

    `name` is the file name in error messages. `defines` become `#define` lines, `headers` maps
    the names that the source includes to their text, and `options` are compiler flags. With
    `debug`, a launch waits for the kernel, and raises if it indexed outside a span.
    """

    __module__ = "ds_jit"

    _path: str | None = None  # Of the source's file.

    def __init__(
        self,
        source: str,
        *,
        name: str = "program",
        defines: Mapping[str, str | int | float] | None = None,
        headers: Mapping[str, str] | None = None,
        options: Iterable[str] | None = None,
        debug: bool = False,
    ) -> None:
        from ds_jit._program.includes import header_tree, split_options

        if isinstance(options, str):
            raise TypeError(f"options is one string; pass a list, such as {options.split()}")
        folders, flags = split_options([_str("an option", option) for option in options or ()])
        name = _text("name", name)
        macros = {key: _macro(key, value) for key, value in _items("defines", defines)}
        given = {key: _str(f"headers[{key!r}]", text) for key, text in _items("headers", headers)}
        tree = header_tree(
            _str("source", source),
            name=name,
            path=self._path or name,
            beside=None if self._path is None else os.path.dirname(self._path),
            defines=macros,
            headers=given,
            folders=folders,
            options=[*flags, _core.DEBUG_OPTION] if debug else flags,
        )
        self.__setstate__(tree.program())

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        defines: Mapping[str, str | int | float] | None = None,
        headers: Mapping[str, str] | None = None,
        options: Iterable[str] | None = None,
        debug: bool = False,
    ) -> Program:
        """Reads a UTF-8 file and the files that it includes. `name` defaults to the file's name."""
        from ds_jit._program.source_text import read_source

        source = read_source(path)
        program = cls.__new__(cls)
        program._path = os.fsdecode(path)
        name = os.path.basename(program._path) if name is None else name
        cls.__init__(
            program,
            source,
            name=name,
            defines=defines,
            headers=headers,
            options=options,
            debug=debug,
        )
        return program

    def kernel(self, name: str, dtypes: Iterable[object] | None = None) -> Kernel:
        """The kernel with this C++ name, such as "saxpy" or "ns::scale<float>".

        A template that is named without arguments takes its type from each launch's tensors.
        `dtypes` are the types that `kernel.compile` and `ds-jit prewarm` compile it for.
        """
        from ds_jit._kernel import Kernel

        return Kernel(self, _text("the kernel's name", name), () if dtypes is None else dtypes)

    def set_symbol(self, name: str, value: object) -> None:
        """Copies a tensor, an array or a record into a __constant__ or __device__ variable.

        Every later launch of the program's kernels sees it. A shorter value fills the start.
        """
        from ds_jit._program.symbols import check_variable_name

        macros = [*self._fields["defines"].values(), *self._fields["options"]]
        check_variable_name(_text("the variable's name", name), [*self._texts(), *macros])
        self._source.set_symbol(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**self._fields, "symbols": self._source.symbols()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._fields = {key: value for key, value in state.items() if key != "symbols"}
        self._source = _core.Source(**self._fields)
        for name, value in state.get("symbols", {}).items():
            self._source.set_symbol(name, value)

    def _texts(self) -> list[str]:
        return [self._fields["text"], *self._fields["headers"].values()]

    def _head_of_declaration(self, kernel: str) -> str:
        from ds_jit._program.declarations import head_of_declaration

        return head_of_declaration(self._texts(), kernel)


def _text(what: str, value: object) -> str:
    return _str(what, value).encode(errors="replace").decode()  # A file's name may be no text.


def _str(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} is a {type(value).__name__}; pass a str")
    return value.removeprefix("\ufeff")


def _items(what: str, mapping: Mapping[str, object] | None) -> list[tuple[str, object]]:
    if mapping is None:
        return []
    if not isinstance(mapping, Mapping) or not all(isinstance(key, str) for key in mapping):
        raise TypeError(f"{what} must be a dict whose keys are str")
    return list(mapping.items())


def _macro(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return _str(f"defines[{name!r}]", str(value) if isinstance(value, int | float) else value)
