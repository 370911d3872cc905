"""Builds a CPU kernel of torch.compile with ds_jit's compiler, in place of Inductor's build."""

import ctypes
import functools
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config, cpu_vec_isa

from ds_jit import _core

Kernel = Callable[..., None]

TORCH_IDENTITY = f"{torch.__version__} {torch.version.git_version} {os.name}"

_TORCH = Path(torch.__file__).parent
_ALWAYS = ["-O3", "-fopenmp", "-DSTANDALONE_TORCH_HEADER"]
_ALWAYS += ["-DC10_USING_CUSTOM_GENERATED_MACROS", "-DTORCH_INDUCTOR_CPP_WRAPPER"]

# Inductor's own flags are MSVC's on Windows, and elsewhere leave some features to -march=native.
_FEATURES = {
    "CPU_CAPABILITY_AVX2": "-mavx2 -mfma -mf16c",
    "CPU_CAPABILITY_AVX512": "-mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mf16c",
}


def start_building(
    parameters: Sequence[str], source: str, submit: Callable[..., Future[bytes]] | None
) -> Callable[[], Kernel]:
    """Returns a function that waits for the kernel. `submit` runs work on another thread."""
    job = job_of(_portable(source), _options())
    compile_it = functools.partial(_core.compile_inductor_kernel, job)
    wait = compile_it if submit is None else submit(compile_it).result
    kinds = "".join(map(_kind_of, parameters))
    guards: Any = torch._C._dynamo.guards
    address_of_tensor = guards._torchinductor_pyobject_tensor_data_ptr
    return functools.cache(lambda: _core.link_inductor_kernel(wait(), kinds, address_of_tensor))


def job_of(text: str, options: list[str]) -> _core.Job:
    return _core.inductor_job(text, options, _TORCH, TORCH_IDENTITY, _has_sleef())


def _options() -> list[str]:
    options = list(_ALWAYS)
    vectors = cpu_vec_isa.pick_vec_isa()
    for macro in filter(None, vectors.build_macro()):
        options += [f"-D{macro}", *_FEATURES.get(macro, "").split()]
    options += [flag for flag in vectors.build_arch_flags().split() if flag.startswith("-m")]
    contraction = getattr(config.cpp, "enable_floating_point_contract_flag", "off")
    if contraction not in (False, "off"):
        options.append("-ffp-contract=fast")
    if config.cpp.enable_unsafe_math_opt_flag:
        options += ["-freciprocal-math", "-fno-signed-zeros"]
    return options


def _portable(source: str) -> str:
    """ds_jit includes the prefix itself, and compiles as for Linux, where int64_t is a long."""
    source = re.sub(r'(?m)^\s*#include (<.*/cpp_prefix\.h>|".*\.h")', "", source, count=1)
    return re.sub(r"(?<=\d)LL\b", "L", source.replace("__declspec(dllexport)", ""))


def _kind_of(parameter: str) -> str:
    if "*" in parameter:
        return "p"
    return "f" if parameter.split()[-1] in ("float", "double") else "i"


@functools.cache
def _has_sleef() -> bool:
    library = _TORCH / "lib" / "libtorch_cpu.so"
    return library.exists() and hasattr(ctypes.CDLL(str(library)), "Sleef_expf8_u10")
