"""Gathers the files that a source includes, so that they enter the key and the cache."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from ds_jit import _core
from ds_jit._program.source_text import Fault, Reach, SourceText, read_source

if TYPE_CHECKING:
    from pathlib import Path

_FOLDER_OPTION = re.compile(r"(-I|-isystem|--include-path)[= ]?(.*)")
_FILE_OPTION = re.compile(r"-include\b|--pre-include\b")
_OTHER_FOLDER_OPTION = re.compile(r"-iquote|-idirafter")


def split_options(options: list[str]) -> tuple[list[str], list[str]]:
    """The folders that -I names, in the order of search, and the other options."""
    folders: list[str] = []
    system_folders: list[str] = []
    others = []
    words = iter(options)
    for option in words:
        if _FILE_OPTION.match(option):
            raise ValueError(f"options: {option} is not supported; use #include in the source")
        if _OTHER_FOLDER_OPTION.match(option):
            raise ValueError(f"options: {option} is not supported; use -I")
        if match := _FOLDER_OPTION.fullmatch(option):
            folder = os.path.expanduser(match[2] or next(words, ""))
            if not os.path.isdir(folder):
                raise ValueError(f"options: there is no folder {folder!r}; correct the -I")
            (system_folders if match[1] == "-isystem" else folders).append(folder)
        else:
            others.append(option)
    return folders + system_folders, others


def header_tree(
    text: str,
    *,
    name: str,
    path: str,
    beside: str | None,
    folders: list[str],
    options: list[str],
    defines: dict[str, str] | None = None,
    headers: dict[str, str] | None = None,
    files: dict[str, str] | None = None,
    max_bytes: int = _core.MAX_SOURCE_BYTES,
) -> _core.HeaderTree:
    """`path` names the source in errors, and `files` are headers on disk under other names."""
    text = _vetted(text, path)
    headers = {key: _vetted(each, f"headers[{key!r}]") for key, each in (headers or {}).items()}
    defines = {key: _vetted_value(each, key) for key, each in (defines or {}).items()}
    options = [_vetted_value(each, each[2:].partition("=")[0]) for each in options]
    faults: dict[Path, Fault] = {}

    def vet(file: Path) -> str:
        try:
            return SourceText(read_source(file, max_bytes)).vetted()
        except OSError as error:
            fault = Fault(1, f"the file cannot be read ({error.strerror}); make it readable")
        except Fault as found:
            fault = found
        faults[file] = fault  # Only the compiler knows whether it is really included.
        return f"#line {fault.line}\n#error {fault.problem}\n"

    files = files or {}
    tree = _core.HeaderTree(
        name, text, defines, headers, options, beside, folders, files, max_bytes, vet
    )
    if faults:
        _refuse_certain_faults(tree, text, path, headers, faults)
    elif tree.has_files() and _core.is_noted_as_numbered(name, "", {}):
        from ds_jit._program.numbered_headers import numbered

        old_text, old_headers = numbered(tree, text, beside, headers, files)
        if old_text and _core.is_noted_as_numbered(name, old_text, old_headers):
            return _core.HeaderTree(
                name, old_text, defines, old_headers, options, None, [], {}, max_bytes, vet
            )
    return tree


def _vetted(text: str, place: str) -> str:
    try:
        return SourceText(text).vetted()
    except Fault as fault:
        raise ValueError(f"{place}:{fault.line}: {fault.problem}") from None


def _vetted_value(value: str, macro: str) -> str:
    try:
        SourceText(value).vetted()
    except Fault as fault:
        raise ValueError(f"the value of {macro}: {fault.problem}") from None
    return value.encode(errors="replace").decode()


def _refuse_certain_faults(
    tree: _core.HeaderTree, text: str, path: str, headers: dict[str, str], faults: dict[Path, Fault]
) -> None:
    """Raises for a fault in a file that is included under no #if."""
    unvisited = tree.inclusions()
    pending = [(path, text, unvisited.pop(next(iter(unvisited))))]
    for includer, content, found in pending:
        source = SourceText(content)
        for include in source.includes():
            if include.reach != Reach.ALWAYS or not (file := found.get(include.name)):
                continue
            if fault := faults.get(file):
                place = f"{includer}:{source.line_at(include.start)}"
                raise ValueError(f"{file}:{fault.line}, included at {place}: {fault.problem}")
            if file in unvisited:
                header = headers.get(file.as_posix())
                header = read_source(file) if header is None else header
                pending.append((str(file), header, unvisited.pop(file)))
