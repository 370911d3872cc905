"""Translates the flags that a project gives GCC, MSVC, nvcc and the linker."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from ds_jit import _core
from ds_jit._errors import CompileError

# torch passes these to nvcc.
_CUDA_MACROS = ["HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS"]

# The patterns are compiled only if they are needed, since that takes milliseconds.

# Their value may be the next word.
_TAKES_A_VALUE = (
    r"[-/][DUI]|-isystem|-include|-X\w+|-gencode|-arch|-code|-ccbin|-t|-std|-x|--?maxrregcount"
    r"|--?diag[-_]suppress|--(define-macro|include-path|compiler-options|ptxas-options|std|threads"
    r"|generate-code|gpu-architecture|gpu-code|compiler-bindir|ftz|fmad|prec-div|prec-sqrt)"
    r"|--?(rdc|relocatable-device-code|default-stream|cudart|keep-dir|split-compile|linker-options)"
    r"|--undefine-macro|--pre-include|--Werror"
)
_MACRO = r"(?:[-/]([DU])|--(u?)n?define-macro)=?(.+)"
_FOLDER = r"(?:[-/]I|-isystem|--include-path)=?(.+)"
_FORCED_INCLUDE = ("-include=", "--pre-include=")
_STANDARD = r"(?:--?std=|[-/]std:)(?:c|gnu)\+\+(\w+)"
_FOR_THE_HOST_COMPILER = r"(?:-Xcompiler|--compiler-options)=(.*)"
_FOR_PTXAS = r"(?:-Xptxas|--ptxas-options)=(.*)"
_FOR_THE_DEVICE = (
    r"--?(use_fast_math|(?:ftz|fmad|prec-div|prec-sqrt|maxrregcount)=\w+|default-stream=per-thread)"
)
_RELOCATABLE = r"--?(?:rdc|relocatable-device-code)=true|-dc|--device-c"
_ARCHITECTURES = r"--?(?:gencode|arch|code|generate-code|gpu-architecture|gpu-code)=.*"
_CPU_FEATURE = r"-m(?:no-)?(?:sse|ssse|avx|amx|bmi|fma|f16c|popcnt|lzcnt)[\w.-]*|-march=native"
_OPENMP = r"-fopenmp(=.*)?|[-/]openmp(:\w+)?"
_FOR_CLANG = {
    "-O3": "-O3",
    "-Ofast": "-O3",
    "-fwrapv": "-fwrapv",
    "-funsigned-char": "-fno-signed-char",
}

# They concern warnings, debugging, speed, or targets, which ds_jit chooses itself.
_WITHOUT_EFFECT = r"""(?x)
        -W.* | -w | -g\w* | -G | -O\w? | -pipe | -pthread | -m(arch|tune)=.* | -m64 | -pedantic
      | -f(no-)?(PI[CE]|pi[ce]|openmp.*|visibility.*|diagnostics.*|fast-math|unroll.*|tree-.*|lto.*
          |permissive|strict-aliasing|exceptions|rtti|omit-frame-pointer|math-errno|trapping-math
          |finite-math-only|unsafe-math.*|fp-contract=.*|signed-char|stack-protector.*|inline.*
          |(function|data)-sections|sized-deallocation|template-depth.*|max-errors=.*)
      | [-/](O[12xdit]+|Ob\d|EH\w+|M[DT]d?|W\w+|w[de]\d+|Z[i7]|Zc:.*|G[LRSy]-?|FS|MP\d*|openmp.*
          |permissive-?|bigobj|utf-8|nologo|arch:.*|fp:.*|d2.*)
      | (-ccbin|-t|-x|-Xcudafe|-Xfatbin|-Xpreprocessor|-Xnvlink|-Xlinker)=.*
      | --?(compiler-bindir|threads|split-compile.*|cudart|cudadevrt|keep-dir|linker-options|Werror
          |static-global-template-stub|device-entity-has-hidden-visibility|ftemplate-.*
          |default-stream|optimize|Ofast-compile)=.*
      | --?(expt-.*|extended-lambda|allow-unsupported-compiler|lineinfo|generate-line-info
          |res-usage|resource-usage|diag[-_]suppress=.*|use-local-env|keep|verbose
          |(rdc|relocatable-device-code)=false|extra-device-vectorization|restrict|dlink|dlto|v|lto
          |device-debug|debug|display-error-number|source-in-ptx|src-in-ptx|no-compress|no-exceptions
          |forward-unknown.*|disable-warnings|compress-mode=.*)"""
_LIBRARY = r"-l(.+)|(?:.*[/\\])?(.+)\.lib"
_PROVIDED_LIBRARY = (
    r"cu(da|dart|dart_static|dadevrt|blas|blasLt|rand|fft|sparse|solver)"
    r"|torch\w*|c10\w*|[mc]|dl|rt|pthread|g?omp|stdc\+\+"
)
_LINKER_OPTION = r"-L.*|-Wl,.*|[-/](?i:LIBPATH:.*|DEBUG|LTCG)|-shared|-s|-rdynamic|-static-lib.*"

# A folder that has one of these holds the real headers that ds_jit stands in for.
_REPLACED_HEADERS = (
    "ATen/ATen.h",
    "torch/torch.h",
    "cuda_runtime.h",
    "Python.h",
    "pybind11/cast.h",
)


class Options:
    """What one compiler's flags ask for."""

    def __init__(self, argument: str, flags: Sequence[str]) -> None:
        self.host: list[str] = []
        self.device: list[str] = []
        self.folders: list[str] = []
        self.forced_includes: list[str] = []
        self._argument = argument
        for flag in _joined_with_values(flags):
            self._add(flag)
        # A source may break the rules of aliasing unnoticed until it asks GCC to optimise.
        if "-fno-strict-aliasing" in flags or not {"-O2", "-O3", "-Ofast"} & set(flags):
            self.host.append("-relaxed-aliasing")

    def add_folder(self, folder: str | os.PathLike[str]) -> None:
        """A compiler passes over a folder that is not there."""
        path = os.path.abspath(folder)
        is_replaced = any(os.path.exists(os.path.join(path, name)) for name in _REPLACED_HEADERS)
        if os.path.isdir(path) and not is_replaced and path not in self.folders:
            self.folders.append(path)

    def add_architectures(self, names: list[str]) -> None:
        """Only one such as 90a changes what compiles. Others would tie the key to this machine."""
        for option in (f"--architecture=sm_{name}" for name in names if name[-1] in "af"):
            if option not in self.device:
                self.device.append(option)

    def _add(self, flag: str) -> None:
        if match := re.fullmatch(_MACRO, flag):
            self.host.append(f"-{match[1] or match[2].upper() or 'D'}{match[3]}")
        elif match := re.fullmatch(_FOLDER, flag):
            self.add_folder(match[1])
        elif flag.startswith(_FORCED_INCLUDE):
            self.forced_includes.append(flag.partition("=")[2])
        elif match := re.fullmatch(_STANDARD, flag):
            # ds_jit's headers need C++17, and nvcc knows nothing after C++20.
            is_older = match[1] in ("98", "03", "0x", "11", "1y", "14", "1z", "17")
            self.host.append("-std=c++17" if is_older else "-std=c++20")
        elif match := re.fullmatch(_FOR_THE_HOST_COMPILER, flag):
            for each in re.findall(r"[^,\s\"']+", match[1]):
                self._add(each)
        elif match := re.fullmatch(_FOR_PTXAS, flag):
            words = re.findall(r"[^,\s\"']+", match[1])
            self.device += [f"--ptxas-options={word}" for word in words if word != "-v"]
        elif match := re.fullmatch(_FOR_THE_DEVICE, flag):
            self.device.append(f"--{match[1]}")
        elif re.fullmatch(_RELOCATABLE, flag):
            self.device.append("--rdc")
        elif re.fullmatch(_ARCHITECTURES, flag):
            self.add_architectures(re.findall(r"(?:sm|compute)_(\w+)", flag))
        elif re.fullmatch(_OPENMP, flag):
            self.host.append("-fopenmp")
        elif flag in _FOR_CLANG or re.fullmatch(_CPU_FEATURE, flag):
            self.host.append(_FOR_CLANG.get(flag, flag))
        elif not re.fullmatch(_WITHOUT_EFFECT, flag):
            _check_linker_flag(self._argument, flag)


class Flags:
    def __init__(
        self,
        name: str,
        cxx: Sequence[str] | None,
        cuda: Sequence[str] | None,
        linker: Sequence[str] | None,
        folders: Sequence[str | os.PathLike[str]] | None,
        *,
        are_words: bool = False,
    ) -> None:
        """`are_words` says that each flag is one argument, as in setup.py, and no shell's text."""
        words = _listed if are_words else _words
        if not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"name: {name!r} is not the name of a module")
        common = [f"-DTORCH_EXTENSION_NAME={name}", "-DTORCH_API_INCLUDE_EXTENSION_H"]
        no_conversions = [f"-D__CUDA_NO_{macro}__" for macro in _CUDA_MACROS]
        self.cxx = Options("extra_cflags", [*common, *words("extra_cflags", cxx)])
        variables = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
        before, after = (_words(each, [_core.setting(each)]) for each in variables)
        nvccs = [*before, *words("extra_cuda_cflags", cuda), *after]
        self.cuda = Options("extra_cuda_cflags", [*common, *no_conversions, *nvccs])
        listed = re.findall(r"(\d+)\.(\d[af])", _core.setting("TORCH_CUDA_ARCH_LIST"))
        self.cuda.add_architectures([major + minor for major, minor in listed])
        for folder in _listed("extra_include_paths", folders):
            self.cxx.add_folder(folder)
            self.cuda.add_folder(folder)
        for flag in words("extra_ldflags", linker):
            if not re.fullmatch(_WITHOUT_EFFECT, flag):
                _check_linker_flag("extra_ldflags", flag)


def without_paths(words: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """The other flags, the include folders and the forced includes."""
    others, folders, includes = [], [], []
    for flag in _joined_with_values(words):
        if match := re.fullmatch(_FOLDER, flag):
            folders.append(match[1])
        elif flag.startswith(_FORCED_INCLUDE):
            includes.append(flag.partition("=")[2])
        else:
            others.append(flag)
    return others, folders, includes


def _listed(argument: str, items: Sequence[str | os.PathLike[str]] | None) -> list[str]:
    if isinstance(items, str):
        raise TypeError(f"{argument} is a string; give a list of strings")
    return [os.fspath(item) for item in items or []]


def _words(argument: str, flags: Sequence[str] | None) -> list[str]:
    """torch writes the flags into a command line, so one string may hold several."""
    escape = "\\\\" if os.name == "nt" else "\\"  # Only a Unix shell removes backslashes.
    return shlex.split(" ".join(_listed(argument, flags)).replace("\\", escape))


def _joined_with_values(words: Sequence[str]) -> Iterator[str]:
    remaining = iter(words)
    for word in remaining:
        yield f"{word}={next(remaining, '')}" if re.fullmatch(_TAKES_A_VALUE, word) else word


def _check_linker_flag(argument: str, flag: str) -> None:
    library = re.fullmatch(_LIBRARY, flag)
    if re.fullmatch(_LINKER_OPTION, flag) or (
        library and re.fullmatch(_PROVIDED_LIBRARY, library[1] or library[2])
    ):
        return
    problem = "cannot link the library" if library else "does not support"
    raise CompileError(
        f"{argument}: ds_jit {problem} {flag}; leave it out, or install a C++ compiler (and the "
        "CUDA toolkit, for a .cu file) so that torch can build the extension"
    )
