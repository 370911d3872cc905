"""Runs before a project's setup.py, so that its extensions are recorded and not compiled.

The project's own subclass of `build_ext` still runs, and may change flags or generate sources.
"""

# ruff: noqa: I001  setuptools must come first, since it provides distutils.
import setuptools
import setuptools.command.build_ext

import distutils.ccompiler
import distutils.command.build_ext
import distutils.errors
import distutils.unixccompiler
import os
import re
import sys
import urllib.error
from email.message import Message
from types import SimpleNamespace
from typing import Any

import torch

from ds_jit._errors import Error
from ds_jit._install.stand_ins import OWN_CUDA
from ds_jit.cpp_extension import _compile
from ds_jit.cpp_extension._flags import Flags
from ds_jit.cpp_extension._sources import SourceFile

# Each declared extension's name, with None until the project has asked for it to be built.
_record: dict[str, dict[str, Any] | None] = {}


def prepare() -> dict[str, dict[str, Any] | None]:
    if torch.version.hip:  # Its CUDAExtension would rewrite the project's sources.
        raise SystemExit("ds_jit builds for NVIDIA's GPUs, and this torch is for ROCm; use pip")
    _replace_setuptools_build()
    _replace_torchs_build()
    sys.addaudithook(_find_no_ready_wheel)
    _pose_as_gpus(re.findall(r"(\d+)\.(\d)", os.environ["TORCH_CUDA_ARCH_LIST"]))
    return _record


class _TrialCompiler(distutils.unixccompiler.UnixCCompiler):
    """Tells a project that tries a flag or a header whether ds_jit has it."""

    def compile(self, sources: Any, *_: Any, **options: Any) -> list[str]:
        words = [*(options.get("extra_preargs") or ()), *(options.get("extra_postargs") or ())]
        try:
            flags = Flags("trial", words, [], [], options.get("include_dirs"), are_words=True)
            _compile.fetch([SourceFile.read(path).unit(flags) for path in sources])
        except (Error, ValueError) as error:
            raise distutils.errors.CompileError(str(error)) from None
        return [f"{path}.o" for path in sources]

    def link(self, *_: Any, **__: Any) -> None:
        raise distutils.errors.LinkError("ds_jit links only the declared extensions")

    create_static_lib = link


def _replace_setuptools_build() -> None:
    for module in distutils.command.build_ext, setuptools.command.build_ext:
        module.build_ext.run = _run
        module.build_ext.build_extension = _record_extension
        module.build_ext.copy_extensions_to_source = lambda _: None
    run_commands = setuptools.Distribution.run_commands

    def note_and_run(distribution: Any) -> None:
        for name, _ in distribution.libraries or ():
            _record[f"the static library {name}"] = None
        distribution.libraries = None
        package = f"{distribution.ext_package}." if distribution.ext_package else ""
        for extension in distribution.ext_modules or ():
            _record.setdefault(_dotted(package + extension.name), None)
        run_commands(distribution)

    setuptools.Distribution.run_commands = note_and_run


def _replace_torchs_build() -> None:
    """Every torch, even one for the CPU, seems to match the toolkit, and gives the same wheel."""
    from torch.utils import cpp_extension

    torch.version.cuda = OWN_CUDA
    cpp_extension.CUDA_HOME = os.environ["CUDA_HOME"]
    builder: Any = cpp_extension.BuildExtension
    builder.build_extensions = distutils.command.build_ext.build_ext.build_extensions


def _pose_as_gpus(listed: list[tuple[str, str]]) -> None:
    """Many projects leave their kernels out if they see no GPU, or ask it for its architecture."""
    gpus = sorted({(int(major), int(minor)) for major, minor in listed})

    def capability(device: Any = None) -> tuple[int, int]:
        return gpus[device if isinstance(device, int) else 0]

    def properties(device: Any = None) -> SimpleNamespace:
        major, minor = capability(device)
        return SimpleNamespace(name=f"NVIDIA sm_{major}{minor}", major=major, minor=minor)

    vars(torch.cuda).update(
        is_available=lambda: True,
        device_count=lambda: len(gpus),
        current_device=lambda: 0,
        get_device_capability=capability,
        get_device_properties=properties,
        get_device_name=lambda device=None: properties(device).name,
    )


def _find_no_ready_wheel(event: str, arguments: tuple[Any, ...]) -> None:
    """Some projects build only if they cannot download a native wheel."""
    if event == "urllib.Request" and arguments[0].endswith(".whl"):
        raise urllib.error.HTTPError(arguments[0], 404, "ds_jit needs the sources", Message(), None)


def _run(command: Any) -> None:
    if command.extensions:
        command.compiler = _TrialCompiler()
        command.build_extensions()


def _record_extension(command: Any, extension: Any) -> None:
    compiler = command.compiler
    macros = [*(command.define or ()), *compiler.macros, *extension.define_macros]
    macros += [(name,) for name in (*(command.undef or ()), *extension.undef_macros)]
    defines = distutils.ccompiler.gen_preprocess_options(macros, [])
    given = extension.extra_compile_args or []
    by_compiler = given if isinstance(given, dict) else {"cxx": given, "nvcc": given}
    folders = [*extension.include_dirs, *command.include_dirs, *compiler.include_dirs]
    # On Windows, torch adds a library of its own by this name.
    libraries = [f"-l{each}" for each in extension.libraries if each != "sleef"]
    name = _dotted(command.get_ext_fullname(extension.name))
    package, _, last_name = name.rpartition(".")
    home = command.get_finalized_command("build_py").get_package_dir(package)
    _record[name] = {
        "in_checkout": os.path.abspath(os.path.join(home, last_name)),
        "sources": [os.path.abspath(path) for path in extension.sources],
        "folders": [os.path.abspath(str(folder)) for folder in folders],
        "cxx": [*defines, *map(str, by_compiler.get("cxx") or ())],
        "cuda": [*defines, *map(str, by_compiler.get("nvcc") or ())],
        "linker": [*libraries, *map(str, [*extension.extra_objects, *extension.extra_link_args])],
    }


def _dotted(name: str) -> str:
    return name.replace("/", ".")
