"""The folder NAME.ds_jit in a wheel, whose manifest.json says how to build its extensions.

    {"format": 1, "name": "halver", "version": "1.0", "root": "src",
     "extensions": {"halver._C": {"sources": ["halve.cu"], "cxx": OPTIONS, "cuda": OPTIONS}}}

    OPTIONS = {"flags": ["-DBY=2"], "folders": ["include"], "includes": ["first.h"]}

`root` is relative to the folder, or absolute in an editable install. Other paths are relative to
`root`. A flag is one word, as the project gave it to GCC or nvcc.
"""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from ds_jit._errors import Error
from ds_jit.cpp_extension._flags import Flags
from ds_jit.cpp_extension._sources import SourceFile

FOLDER_SUFFIX = ".ds_jit"
_FILE = "manifest.json"
_FORMAT = 1


class Options(TypedDict):
    flags: list[str]
    folders: list[str]
    includes: list[str]


class Extension(TypedDict):
    sources: list[str]
    cxx: Options
    cuda: Options


@dataclass
class Manifest:
    folder: Path
    name: str
    version: str
    root: str
    extensions: dict[str, Extension]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            fields = json.loads((folder / _FILE).read_bytes())
            if (found := fields["format"]) != _FORMAT:
                raise Error(f"{folder} has format {found}, of a later release; upgrade ds-jit")
            return cls(folder, *(fields[key] for key in ("name", "version", "root", "extensions")))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise Error(f"cannot read {folder / _FILE} ({error}); reinstall its package") from None

    def write(self) -> None:
        fields = {key: value for key, value in vars(self).items() if key != "folder"}
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / _FILE).write_text(json.dumps({"format": _FORMAT, **fields}, indent=1))

    def sources_of(self, name: str) -> tuple[list[SourceFile], Flags]:
        import torch  # noqa: F401  Its version is a part of the key.

        extension, root = self.extensions[name], self.folder / self.root
        cxx, cuda = extension["cxx"], extension["cuda"]
        flags = Flags(name.rpartition(".")[2], cxx["flags"], cuda["flags"], [], [], are_words=True)
        for options, stored in (flags.cxx, cxx), (flags.cuda, cuda):
            for folder in stored["folders"]:
                options.add_folder(root / folder)
            for header in stored["includes"]:  # Any other is looked for in the folders.
                is_file = (root / header).is_file()
                options.forced_includes.append(str(root / header) if is_file else header)
        return [SourceFile.read(root / path) for path in extension["sources"]], flags


def folder_name(package: str) -> str:
    return re.sub(r"[-_.]+", "_", package).lower() + FOLDER_SUFFIX


def folders_in(place: Path) -> list[Path]:
    return sorted(file.parent for file in place.glob(f"*{FOLDER_SUFFIX}/{_FILE}"))


def installed_folders() -> dict[str, Path]:
    """By their names. As with modules, the first on the path hides the others."""
    places = (Path(os.path.abspath(entry)) for entry in reversed(sys.path))
    return {folder.name: folder for place in places for folder in folders_in(place)}
