import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypedDict

import torch

_Extents: TypeAlias = int | Sequence[int]
_Shape: TypeAlias = (
    int
    | tuple[_Extents, _Extents]
    | tuple[_Extents, _Extents, int]
    | tuple[_Extents, _Extents, int, torch.cuda.Stream | None]
)

class _Settings(TypedDict):
    directory: Path | None
    why_no_directory: str
    read_only: list[Path]
    max_size: int
    may_compile: bool

MAX_SOURCE_BYTES: int

class Launch:
    def __call__(self, *arguments: torch.Tensor | float | None) -> None: ...

class Kernel:
    def __getitem__(self, shape: _Shape, /) -> Launch: ...

class Source:
    def __init__(
        self,
        name: bytes,
        text: bytes,
        defines: Mapping[str, bytes],
        headers: Mapping[str, bytes],
        options: Sequence[bytes],
        /,
    ) -> None: ...
    def kernel(self, name: bytes, /) -> Kernel: ...

def add_cache(path: str | os.PathLike[str], /) -> None: ...
def history() -> list[dict[str, Any]]: ...
def settings() -> _Settings: ...
def cpu_target() -> str: ...
def clang_name() -> str: ...
def driver_version() -> str: ...
def nvrtc_libraries() -> list[Path]: ...
def describe_nvrtc(path: Path, /) -> dict[str, Any]: ...
def op_names() -> list[str]: ...
def op_variants(op: str, backend: str, /) -> list[str]: ...
def op_is_cached(op: str, backend: str, /) -> bool: ...
def define_op(name: str, op: ModuleType, /) -> None: ...
