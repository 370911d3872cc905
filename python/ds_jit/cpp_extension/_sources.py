"""An extension's source files, and the units that are made of them and their headers."""

import os
from typing import NamedTuple

from ds_jit import _core
from ds_jit._errors import CompileError
from ds_jit._program.includes import header_tree
from ds_jit._program.source_text import read_source
from ds_jit.cpp_extension._flags import Flags

_CUDA_SUFFIXES = (".cu", ".cuh")
_CXX_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".c")
_MAX_BYTES = 64 << 20  # With its headers, which may be all of CUTLASS.


class SourceFile(NamedTuple):
    path: str
    text: str
    folder: str | None = None  # None unless it is on disk.

    @classmethod
    def read(cls, given: str | os.PathLike[str]) -> "SourceFile":
        path = os.path.abspath(given)
        if not path.lower().endswith(_CUDA_SUFFIXES + _CXX_SUFFIXES):
            raise CompileError(f"ds_jit cannot compile {path}; give only .cpp and .cu files")
        return cls(path, read_source(path, _MAX_BYTES), os.path.dirname(path))

    @property
    def is_cuda(self) -> bool:
        return self.path.lower().endswith(_CUDA_SUFFIXES)

    def unit(self, flags: Flags) -> _core.ExtensionUnit:
        return _core.ExtensionUnit(self.tree(flags), self.is_cuda)

    def tree(self, flags: Flags) -> _core.HeaderTree:
        options = flags.cuda if self.is_cuda else flags.cxx
        forced = []
        files: dict[str, str] = {}
        for name in options.forced_includes:
            if os.path.isabs(name) and os.path.isfile(name):  # The path stays out of the key.
                files[alias := f"included/forced/{len(files)}.h"] = name
                name = alias
            forced.append(f'#include "{name}"\n')
        return header_tree(
            "".join(forced) + ("#line 1\n" if forced else "") + self.text,
            name=os.path.basename(self.path),  # The folder would tie the cache to this machine.
            path=self.path,
            beside=self.folder,
            folders=options.folders,
            options=options.host + options.device if self.is_cuda else options.host,
            files=files,
            max_bytes=_MAX_BYTES,
        )
