"""Makes the units of a package's extension."""

import copy
import hashlib
import json
from functools import cache, partial
from pathlib import Path

from ds_jit import _core
from ds_jit._packaged.manifest import Manifest
from ds_jit.cpp_extension._flags import Flags
from ds_jit.cpp_extension._sources import SourceFile

# Following the includes of fewer files takes no longer than hashing the package's.
_MANY_FILES = 8
_OWN_HEADERS = Path(__file__).with_name("include")


def units_of(manifest: Manifest, name: str) -> list[_core.ExtensionUnit]:
    """Each of many files may include all of CUTLASS, so the cache remembers their keys."""
    files, flags = manifest.sources_of(name)
    root = manifest.folder / manifest.root
    included: set[Path] = set(map(Path, flags.cxx.folders + flags.cuda.folders))

    @cache
    def read(file: SourceFile) -> _core.ExtensionUnit:
        asks_cuda = not file.is_cuda and "CUDA_VERSION" in file.text
        tree = file.tree(_with_cuda_of_torch(flags) if asks_cuda else flags)
        unit = _core.ExtensionUnit(tree, file.is_cuda)
        included.update(filter(Path.is_absolute, tree.inclusions()))
        return unit

    def outline() -> str:
        outlines = [read(file).outline() for file in files]
        stamped = root.resolve(), _OWN_HEADERS.resolve()
        is_covered = all(any(map(path.resolve().is_relative_to, stamped)) for path in included)
        return json.dumps(outlines if is_covered else [])

    is_editable = Path(manifest.root).is_absolute()
    if len(files) >= _MANY_FILES and not is_editable and _core.settings()["may_compile"]:
        stamp = _stamp_of(root, [manifest.extensions[name], vars(flags.cxx), vars(flags.cuda)])
        if outlines := json.loads(_core.remembered(name, stamp, outline)):
            return [
                _core.ExtensionUnit.unread(each, partial(read, file))
                for file, each in zip(files, outlines, strict=True)
            ]
    return list(map(read, files))


def _stamp_of(root: Path, settings: list[object]) -> str:
    import torch

    releases = [Path(_core.__file__).stat().st_mtime_ns, torch.__version__, torch.version.cuda]
    stamp = hashlib.sha256(json.dumps([releases, settings]).encode())
    for file in sorted(filter(Path.is_file, root.rglob("*"))):
        stamp.update(f"\0{file}\0".encode(errors="replace") + file.read_bytes())
    return stamp.hexdigest()


def _with_cuda_of_torch(flags: Flags) -> Flags:
    """See include/cuda.h."""
    import torch

    major, minor = map(int, (torch.version.cuda or "12.0").split(".")[:2])
    if major != 12:
        flags = copy.deepcopy(flags)
        flags.cxx.host.append(f"-DDS_JIT_CUDA_OF_TORCH={major * 1000 + minor * 10}")
        flags.cxx.add_folder(_OWN_HEADERS)
    return flags
