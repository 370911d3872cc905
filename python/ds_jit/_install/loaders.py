"""Writes the Python that stands where a package's native libraries would be."""

import ast
import json
import os
from pathlib import Path

from ds_jit._packaged import LOADER_HEADING
from ds_jit._packaged.manifest import Manifest

_SERVE = b'__import__("importlib").import_module("ds_jit._packaged").serve_load_library()'
_LIBRARY_SUFFIXES = (".so", ".pyd")


def add_to_wheel(manifest: Manifest) -> None:
    root = manifest.folder.parent
    # Nothing of ds_jit's has been imported when such a file gives a loader to torch.
    callers = [file for file in root.rglob("*.py") if _serve_first(file)]
    for name in manifest.extensions:
        stem = root.joinpath(*name.split("."))
        module = Path(f"{stem}.py")
        if callers:
            # They may look for a library by its suffix. An import prefers a folder to both.
            module = stem / "__init__.py"
            for suffix in _LIBRARY_SUFFIXES:
                _write_loader(Path(f"{stem}{suffix}"), manifest.folder, name)
        _write_loader(module, manifest.folder, name)


def add_to_editable_wheel(manifest: Manifest) -> None:
    """The loaders stay out of the checkout, and a finder leads imports to them."""
    for name in manifest.extensions:
        _write_loader(manifest.folder / f"{name}.py", manifest.folder, name)
    finder = Path(__file__).with_name("editable_finder.py").read_text(encoding="utf-8")
    module = f"_{manifest.folder.stem}_ds_jit_finder"
    call = f"install({manifest.folder.name!a}, {sorted(manifest.extensions)!a})\n"
    manifest.folder.with_name(f"{module}.py").write_text(f"{finder}\n\n{call}", encoding="utf-8")
    manifest.folder.with_name(f"{module}.pth").write_text(f"import {module}\n")


def add_to_checkout(libraries: dict[str, Path], installed: Path) -> None:
    """An editable project that looks for its libraries finds these, where its build puts them."""
    for name, stem in libraries.items():
        text = _loader_text(str(installed), name)
        Path(f"{stem}{'.pyd' if os.name == 'nt' else '.so'}").write_text(text, encoding="ascii")


def calls_load_library(file: Path) -> bool:
    return _tree_of_caller(file.read_bytes()) is not None


def _write_loader(file: Path, folder: Path, name: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    relative = Path(os.path.relpath(folder, file.parent)).as_posix()
    file.write_bytes(_loader_text(relative, name).encode("ascii"))


def _loader_text(folder: str, name: str) -> str:
    load = '__import__("importlib").import_module("ds_jit._packaged").load'
    return f"{LOADER_HEADING}{load}(globals(), {json.dumps(folder)}, {json.dumps(name)})\n"


def _tree_of_caller(source: bytes) -> ast.Module | None:
    if b"load_library" not in source:
        return None
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    owners = (ast.unparse(node.value) for node in attributes if node.attr == "load_library")
    names = {owner.rpartition(".")[2] for owner in owners}
    return tree if names & {"ops", "classes"} else None


def _serve_first(file: Path) -> bool:
    """If the file calls `torch.ops.load_library`, it gets a line before its first statement."""
    source = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if (tree := _tree_of_caller(source)) is None:
        return False
    body = tree.body[ast.get_docstring(tree) is not None :]
    first = next(each for each in body if getattr(each, "module", None) != "__future__")
    row = min(each.lineno for each in (first, *getattr(first, "decorator_list", ()))) - 1
    lines = source.splitlines(keepends=True)
    if first.col_offset:  # It follows a semicolon.
        line = lines[row]
        lines[row] = line[: first.col_offset] + _SERVE + b"; " + line[first.col_offset :]
    else:
        lines.insert(row, _SERVE + b"  # Added by `ds-jit wheel`.\n")
    file.write_bytes(b"".join(lines))
    return True
