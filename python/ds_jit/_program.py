from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from ds_jit import _core


class Program:
    """C++ or CUDA source. Each of its kernels is compiled when it is first launched.

    `name` stands for the file in error messages. `defines` become `#define` lines, `headers` maps
    the names that the source includes to their text, and `options` are compiler flags.
    """

    __module__ = "ds_jit"

    def __init__(
        self,
        source: str,
        *,
        name: str = "program",
        defines: Mapping[str, str | int | float] | None = None,
        headers: Mapping[str, str] | None = None,
        options: Iterable[str] | None = None,
    ) -> None:
        if isinstance(options, str):
            raise TypeError(f"options is one string; pass a list, such as {options.split()}")
        self._source = _core.Source(
            _text("name", name),
            _text("source", source),
            {key: _macro_value(key, value) for key, value in _items("defines", defines)},
            {key: _text(f"headers[{key!r}]", text) for key, text in _items("headers", headers)},
            [_text("an option", option) for option in options or ()],
        )

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        defines: Mapping[str, str | int | float] | None = None,
        headers: Mapping[str, str] | None = None,
        options: Iterable[str] | None = None,
    ) -> Program:
        """Reads the source from a UTF-8 file, whose name is the default `name`."""
        try:
            with open(os.fspath(path), encoding="utf-8-sig") as file:
                source = file.read(_core.MAX_SOURCE_BYTES + 1)  # Enough to be refused.
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8 ({error.reason}); save it as UTF-8") from None
        name = os.path.basename(path) if name is None else name
        return cls(source, name=name, defines=defines, headers=headers, options=options)

    def kernel(self, name: str) -> _core.Kernel:
        """The kernel with this C++ name, such as "saxpy" or "ns::scale<float>".

        Launch a DS_JIT_KERNEL as `kernel[count](...)`, and a __global__ function as
        `kernel[grid, block](...)` or `kernel[grid, block, shared_bytes, stream](...)`.
        """
        return self._source.kernel(_text("the kernel's name", name))


def _text(what: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{what} is a {type(value).__name__}; pass a str")
    return value.removeprefix("\ufeff").encode()


def _items(what: str, mapping: Mapping[str, object] | None) -> list[tuple[str, object]]:
    if mapping is None:
        return []
    if not isinstance(mapping, Mapping) or not all(isinstance(key, str) for key in mapping):
        raise TypeError(f"{what} must be a dict whose keys are str")
    return list(mapping.items())


def _macro_value(name: str, value: object) -> bytes:
    if isinstance(value, bool):
        return b"true" if value else b"false"
    return _text(f"defines[{name!r}]", str(value) if isinstance(value, int | float) else value)
