"""An extension's source files, and the units that are made of them and their headers."""

import os
from typing import NamedTuple

from ds_jit import _core
from ds_jit._errors import CompileError
from ds_jit._includes import Includes, macros_in
from ds_jit._source_text import read_source
from ds_jit.cpp_extension._flags import Flags

_CUDA_SUFFIXES = (".cu", ".cuh")
_CXX_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".c")


class SourceFile(NamedTuple):
    path: str
    text: str
    folder: str | None = None  # None unless it is on disk.

    @classmethod
    def read(cls, given: str | os.PathLike[str]) -> "SourceFile":
        path = os.path.abspath(given)
        if not path.lower().endswith(_CUDA_SUFFIXES + _CXX_SUFFIXES):
            raise CompileError(f"ds_jit cannot compile {path}; give only .cpp and .cu files")
        return cls(path, read_source(path), os.path.dirname(path))

    @property
    def is_cuda(self) -> bool:
        return self.path.lower().endswith(_CUDA_SUFFIXES)

    def unit(self, flags: Flags) -> _core.ExtensionUnit:
        options = flags.cuda if self.is_cuda else flags.cxx
        text = "".join(f'#include "{name}"\n' for name in options.forced_includes)
        includes = Includes(
            (text and text + "#line 1\n") + self.text,
            path=self.path,
            beside=self.folder,
            headers={},
            folders=options.folders,
            macros=macros_in(options.host),
        )
        return _core.ExtensionUnit(
            os.path.basename(self.path),  # The folder would tie the cache to this machine.
            includes.source,
            includes.headers,
            options.host + options.device if self.is_cuda else options.host,
            self.is_cuda,
        )
