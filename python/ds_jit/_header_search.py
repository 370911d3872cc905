"""Finds the header that a name in an #include refers to."""

import os
import posixpath
from collections.abc import Container
from typing import NamedTuple


class HeaderName(NamedTuple):
    path: str
    is_quoted: bool

    @classmethod
    def parse(cls, spelling: str) -> "HeaderName | None":
        if len(spelling) > 2 and spelling[0] + spelling[-1] in ('""', "<>"):
            return cls(spelling[1:-1], spelling[0] == '"')
        return None


class Origin(NamedTuple):
    """Where an including file is, which decides where its headers are looked for."""

    folder: str | None = None  # On disk.
    given_folder: str | None = None  # Among the names of `headers=`.
    next_folder: int | None = None  # The -I folder that #include_next starts at; None in a source.
    file: str | None = None  # The path of a header on disk.


class Found(NamedTuple):
    path: str  # On disk, or else a name of `headers=`.
    origin: Origin

    @property
    def is_on_disk(self) -> bool:
        return self.origin.folder is not None


class HeaderSearch:
    """Looks beside the including file, then among the given headers, then in the -I folders.

    The given headers count as lying in the source's folder, where they replace files.
    """

    def __init__(self, given: Container[str], source_folder: str | None, folders: list[str]):
        self.given = given
        self.folders = folders
        self._source_folder = None if source_folder is None else os.path.realpath(source_folder)

    def find(self, name: HeaderName, origin: Origin, is_next: bool) -> Found | None:
        """Returns None to leave the name to the compiler, which has ds_jit's and CUDA's headers."""
        if name.path.startswith("ds_jit/"):
            return None
        path = name.path.replace("\\", "/")
        if os.path.isabs(path):
            return _on_disk("", path, 0)
        if is_next and origin.next_folder is not None:
            found = self._in_folders(path, origin.next_folder)
            # A file that was found beside another may find itself again through -I.
            if found and origin.file and os.path.samefile(found.path, origin.file):
                return self.find(name, found.origin, is_next)
            return found
        beside = self._beside(path, origin) if name.is_quoted else None
        return beside or self._among_given(name.path) or self._in_folders(path, 0)

    def _beside(self, path: str, origin: Origin) -> Found | None:
        if origin.given_folder is not None:
            return self._among_given(posixpath.join(origin.given_folder, path))
        if origin.folder is None:
            return None
        given = self._among_given(path)
        if given and os.path.realpath(origin.folder) == self._source_folder:
            return given
        return _on_disk(origin.folder, path, origin.next_folder or 0)

    def _among_given(self, path: str) -> Found | None:
        for name in (path, posixpath.normpath(path)):
            if name in self.given:
                return given_header(name)
        return None

    def _in_folders(self, path: str, first: int) -> Found | None:
        for index in range(first, len(self.folders)):
            if found := _on_disk(self.folders[index], path, index + 1):
                return found
        return None


def given_header(name: str) -> Found:
    return Found(name, Origin(given_folder=posixpath.dirname(name), next_folder=0))


def _on_disk(folder: str, name: str, next_folder: int) -> Found | None:
    path = os.path.join(folder, name)
    origin = Origin(folder=os.path.dirname(path), next_folder=next_folder, file=path)
    return Found(path, origin) if os.path.isfile(path) else None
