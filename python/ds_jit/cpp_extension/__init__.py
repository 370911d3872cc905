"""Runs torch extensions with no compiler or CUDA toolkit. The arguments are torch's own."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ds_jit.cpp_extension import _build, _inline
from ds_jit.cpp_extension._flags import Flags
from ds_jit.cpp_extension._sources import SourceFile

__all__ = ["load", "load_inline"]

_Path = str | os.PathLike[str]


def load(
    name: str,
    sources: _Path | Sequence[_Path],
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[_Path] | None = None,
    build_directory: _Path | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    is_standalone: bool = False,
    keep_intermediates: bool = True,
) -> Any:
    """Compiles .cpp and .cu files, or finds them in the cache, and returns their module.

    Nothing is written to `build_directory`. If `is_python_module` is false, the sources need no
    PYBIND11_MODULE, and the result is a path, which also names the extension to `ds-jit prewarm`.
    `verbose` names each file on standard error as its turn comes.
    """
    _build.refuse_unsupported(sycl=bool(with_sycl), standalone=is_standalone)
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    flags = Flags(name, extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths)
    files = [SourceFile.read(path) for path in paths]
    return _build.build(name, files, flags, is_python_module, verbose=verbose)


def load_inline(
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str] | None = None,
    sycl_sources: str | Sequence[str] | None = None,
    functions: str | Sequence[str] | Mapping[str, str] | None = None,
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[_Path] | None = None,
    build_directory: _Path | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: bool = True,
    use_pch: bool = False,
    no_implicit_headers: bool = False,
    gil_not_used: bool = False,
) -> Any:
    """Like `load`, for sources given as text. `functions` names those that Python may call."""
    _build.refuse_unsupported(sycl=bool(with_sycl or sycl_sources), standalone=False)
    flags = Flags(name, extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths)
    files = _inline.source_files(cpp_sources, cuda_sources, functions, not no_implicit_headers)
    return _build.build(name, files, flags, is_python_module, verbose=verbose)
