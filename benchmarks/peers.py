"""DeepSpeed's own builds of its ops: the peer in every benchmark. They need g++, ninja and nvcc."""

import ctypes
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Any

from filelock import FileLock

import packages

# Kept between runs, since each takes most of a minute.
BUILDS = Path(__file__).parents[1] / "build/peers"
_BUILDERS = {
    "async_io": "AsyncIOBuilder",
    "cpu_adagrad": "CPUAdagradBuilder",
    "cpu_adam": "CPUAdamBuilder",
    "cpu_lion": "CPULionBuilder",
    "evoformer_attn": "EvoformerAttnBuilder",
    "fp_quantizer": "FPQuantizerBuilder",
    "fused_adam": "FusedAdamBuilder",
    "fused_lamb": "FusedLambBuilder",
    "fused_lion": "FusedLionBuilder",
    "inference_core_ops": "InferenceCoreBuilder",
    "quantizer": "QuantizerBuilder",
    "reflow_cpu_adam": "ReflowCPUAdamBuilder",
    "reflow_cpu_lion": "ReflowCPULionBuilder",
    "spatial_inference": "SpatialInferenceBuilder",
    "transformer": "TransformerBuilder",
    "transformer_inference": "InferenceBuilder",
}
# Later releases lack some of the first's functions, and cannot compile the second.
_FROM_OLDER_RELEASE = ("quantizer", "fp_quantizer")


def _builders() -> Any:
    os.environ["DS_JIT_DISABLE"] = "1"
    os.environ["TORCH_NO_COMPILER_WRAPPER"] = "1"  # Or ccache would answer for a first build.
    importlib.import_module("setuptools")  # It supplies the distutils that older releases import.
    return importlib.import_module("deepspeed.ops.op_builder")


def deepspeed_op(name: str) -> ModuleType:
    avx2 = os.environ.get("ATEN_CPU_CAPABILITY") == "avx2"
    os.environ.setdefault("TORCH_EXTENSIONS_DIR", str(BUILDS / ("avx2" if avx2 else "native")))
    builder = getattr(_builders(), _BUILDERS[name])()
    if avx2:  # What it would choose on such a machine.
        builder.cpu_arch = lambda: "-march=x86-64-v3"
        builder.simd_width = lambda: "-D__AVX256__"
    if name == "fp_quantizer":  # Its probe demands a Triton that the op does not use.
        builder.is_compatible = lambda *_, **__: True
    op: ModuleType = builder.load(verbose=False)
    return op


def library_of(name: str) -> Path:
    return BUILDS / "native" / name / f"{name}.so"


def rebuild(name: str) -> float:
    """In a process of its own. Returns the seconds that it took, without the imports."""
    shutil.rmtree(library_of(name).parent, ignore_errors=True)
    environment = {**os.environ, "TORCH_EXTENSIONS_DIR": str(BUILDS / "native")}
    if name in _FROM_OLDER_RELEASE:
        environment["PYTHONPATH"] = str(packages.installed("deepspeed==0.18.9"))
    if name == "evoformer_attn" and "CUTLASS_PATH" not in environment:
        headers = packages.installed(packages.CUTLASS) / "cutlass_library/source"
        environment["CUTLASS_PATH"] = str(headers)
    printed = subprocess.check_output([sys.executable, __file__, name], env=environment)
    return float(printed.splitlines()[-1])


def built_elsewhere(name: str) -> ModuleType:
    """For a process that has imported ds_jit, or needs another DeepSpeed."""
    library = library_of(name)
    BUILDS.mkdir(parents=True, exist_ok=True)
    with FileLock(BUILDS / f"{name}.lock"):  # The tests' workers may ask at the same time.
        if not library.exists():
            rebuild(name)
    importlib.import_module("torch")  # The build links against its libraries.
    if name == "async_io":  # It takes symbols from this one, which was built with it.
        ctypes.CDLL(str(library_of("pin_memory")), ctypes.RTLD_GLOBAL)
    spec = importlib.util.spec_from_file_location(name, library)
    assert spec is not None
    assert spec.loader is not None
    op = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(op)
    return op


if __name__ == "__main__":  # To build several side by side.
    _builders()
    start = time.perf_counter()
    deepspeed_op(sys.argv[1])
    print(time.perf_counter() - start)
