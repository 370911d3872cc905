"""Writes the headers into a folder."""

import argparse
import re
import sys
import typing
from pathlib import Path
from zipfile import ZipFile

import typing_extensions

from torch_headers import edits, selection, wheel

API = "torch/csrc/api/include/"  # torch puts this on the include path too.
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"]+)[>"]', re.MULTILINE)


def originals(archive: ZipFile) -> dict[str, str]:
    """Where each of torch's headers lies in the wheel, by the name that includes it."""
    paths = (path for path in archive.namelist() if path.startswith("torch/include/"))
    return {path.removeprefix("torch/include/").removeprefix(API): path for path in paths}


def headers(archive: ZipFile, own: dict[str, str]) -> dict[str, str]:
    from torch_headers import operators  # It imports torchgen from the wheel.

    paths = originals(archive)
    generated = operators.headers(archive)
    made: dict[str, str] = {}
    waiting = [name for name in paths if selection.is_taken(name)]
    waiting += [*selection.FORWARDS, *generated]
    waiting += [name for text in own.values() for name in INCLUDE.findall(text)]
    while waiting:
        name = waiting.pop()
        if name in made or name in own:
            continue
        if target := selection.forward_of(name):
            made[name] = selection.forwarding(target)
        elif name in generated:
            made[name] = edits.applied(name, generated[name])
        elif name in paths and selection.is_torchs(name):
            text = archive.read(paths[name]).decode().replace(f"<{API}", "<")
            made[name] = edits.applied(name, text)
        else:
            continue
        waiting += INCLUDE.findall(made[name])

    for name, path in paths.items():
        if name not in made and name not in own and (target := selection.umbrella_of(name)):
            made[name] = selection.forwarding(target)
        if API in path and name.count("/") == 1:
            made[API + name] = selection.forwarding(name)
    return made


def write(folder: Path, files: dict[str, str]) -> None:
    """A file that has not changed keeps its time, so that nothing is rebuilt for it."""
    for path in folder.rglob("*.*"):
        if path.relative_to(folder).as_posix() not in files:
            path.unlink()
    for name, text in files.items():
        path = folder / name
        if not path.exists() or path.read_bytes() != text.encode():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("own", type=Path, help="the folder of ds_jit's own headers")
    parser.add_argument("output", type=Path)
    parser.add_argument("--wheel", help="a copy of the pinned wheel, for a build without network")
    arguments = parser.parse_args()

    path = arguments.wheel or wheel.fetch()
    sys.path.insert(0, str(path))
    for name in "Self", "assert_never":  # torchgen imports them, and Python 3.10 lacks them.
        vars(typing).setdefault(name, getattr(typing_extensions, name))
    own = {
        file.relative_to(arguments.own).as_posix(): file.read_text(encoding="utf-8")
        for file in arguments.own.rglob("*.*")
    }
    with ZipFile(path) as archive:
        write(arguments.output, headers(archive, own))


main()
