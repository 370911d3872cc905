"""Gathers the files that a source includes, so that they enter the key and the cache.

No compiler reads the user's disk. Each file that is found becomes a header in memory, and the line
that includes it is rewritten to name that header.
"""

import os
import re
from collections.abc import Container

from ds_jit import _core

_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_FOLDER_OPTION = re.compile(r"(?:-I|-isystem|--include-path)[= ]?(.*)")
_FILE_OPTION = re.compile(r"-include\b|--pre-include\b")


def read_source(path: str | os.PathLike[str]) -> str:
    # Replaced bytes are harmless in a comment, and the compiler refuses them in code.
    with open(os.fspath(path), encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_core.MAX_SOURCE_BYTES + 1)  # Enough to be refused.
    # UTF-16 has NULs, and Shift JIS has letters that end in a backslash.
    if "\0" in text or "\ufffd\\\n" in text:
        raise ValueError(f"{path} is not UTF-8; save it as UTF-8")
    return text


def split_options(options: list[str]) -> tuple[list[str], list[str]]:
    """The folders that -I names, and the other options."""
    folders, others = [], []
    words = iter(options)
    for option in words:
        if _FILE_OPTION.match(option):
            raise ValueError(f"options: {option} is not supported; use #include in the source")
        if match := _FOLDER_OPTION.fullmatch(option):
            folders.append(os.path.expanduser(match[1] or next(words, "")))
            if not os.path.isdir(folders[-1]):
                raise ValueError(f"options: there is no folder {folders[-1]!r}; correct the -I")
        else:
            others.append(option)
    return folders, others


class Includes:
    """`source` and `headers` are the given ones, rewritten and joined by the files found."""

    def __init__(
        self, source: str, headers: dict[str, str], beside: str | None, folders: list[str]
    ) -> None:
        self._given: Container[str] = headers
        self._folders = folders
        self._numbers: dict[str, int] = {}  # By real path. A number says nothing of the machine.
        self._unread: list[tuple[str, str, str]] = []

        self.source = self._rewrite(source, beside, "")
        self.headers = {name: self._rewrite(text, None, "") for name, text in headers.items()}
        size = len(source)
        while self._unread and size <= _core.MAX_SOURCE_BYTES:
            header, path, shown = self._unread.pop()
            text = self._rewrite(read_source(path), os.path.dirname(path), os.path.dirname(shown))
            self.headers[header] = '#line 1 "{}"\n{}'.format(shown.replace("\\", "/"), text)
            size += len(text)

    def _rewrite(self, text: str, beside: str | None, shown_folder: str) -> str:
        def rewrite(line: re.Match[str]) -> str:
            directive, quoted, bracketed = line.groups()
            name = quoted or bracketed
            if name in self._given or name.startswith("ds_jit/"):
                return line[0]
            places = [(folder, "") for folder in self._folders]
            if quoted and beside is not None:
                places.insert(0, (beside, shown_folder))
            for folder, shown in [("", "")] if os.path.isabs(name) else places:
                if os.path.isfile(path := os.path.join(folder, name.replace("\\", "/"))):
                    header = self._header_for(path, os.path.normpath(os.path.join(shown, name)))
                    return f"{directive}<{header}>"
            return line[0]

        return _INCLUDE.sub(rewrite, text)

    def _header_for(self, path: str, shown: str) -> str:
        real = os.path.realpath(path)
        known = real in self._numbers
        header = f"included/{self._numbers.setdefault(real, len(self._numbers))}.h"
        if not known:
            self._unread.append((header, path, shown))
        return header
