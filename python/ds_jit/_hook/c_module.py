"""Builds and imports a Python extension module that is written in C, on Linux."""

import functools
import posixpath
import re
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from ds_jit import _core

PYTHON_HEADERS = Path(_core.__file__).with_name("_library") / "python"

# Comments are nine tenths of cuda.h, and each module's cache entry holds its headers.
_LITERAL_OR_COMMENT = re.compile(
    r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|//(?:\\\n|[^\n])*|/\*.*?\*/""", re.DOTALL
)
_INCLUDE = re.compile(r'#[ \t]*include[ \t]*[<"]([^>"\n]+)')

# As with an import, the same source gives the same module.
_modules: dict[str, ModuleType] = {}


def import_source(
    name: str,
    source: str,
    *,
    folders: Sequence[str],
    libraries: Sequence[str],
    options: Sequence[str],
) -> ModuleType:
    """`folders` have its headers, and `libraries` are named as for dlopen."""
    headers = _headers_of(source, (*map(Path, folders), PYTHON_HEADERS))
    job = _core.c_module_job(name, f"{name}.c", source, headers, list(options))
    if (key := job.key()) not in _modules:
        _modules[key] = _core.import_c_module(job, list(libraries), ModuleSpec(name, None))
    return _modules[key]


def _headers_of(source: str, folders: tuple[Path, ...]) -> dict[str, str]:
    """All that it may include, whatever its conditions. The compiler brings the C library's."""
    headers: dict[str, str] = {}
    wanted = _INCLUDE.findall(source)
    for name in wanted:
        if name not in headers and (found := _read(name, folders)):
            headers[name], included = found
            wanted += included
    return headers


@functools.cache
def _read(name: str, folders: tuple[Path, ...]) -> tuple[str, list[str]] | None:
    """Gives a header's text, and the names that its includes may have."""
    path = next(filter(Path.is_file, (folder / name for folder in folders)), None)
    if path is None:
        return None
    text = _LITERAL_OR_COMMENT.sub(
        _without_comment, path.read_text(encoding="utf-8", errors="replace")
    )
    included = _INCLUDE.findall(text)
    beside = (posixpath.normpath(posixpath.join(name, "..", each)) for each in included)
    return text, [*included, *beside]


def _without_comment(match: re.Match[str]) -> str:
    return match[1] or " "
