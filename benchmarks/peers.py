"""DeepSpeed's own builds of its ops: the peer in every benchmark. They need g++, ninja and nvcc."""

import os
import sys
from pathlib import Path
from types import ModuleType

# Kept between runs, since each takes most of a minute.
BUILDS = Path(__file__).parents[1] / "build/peers"
_BUILDERS = {
    "cpu_adagrad": "CPUAdagradBuilder",
    "cpu_adam": "CPUAdamBuilder",
    "cpu_lion": "CPULionBuilder",
    "fused_adam": "FusedAdamBuilder",
    "fused_lamb": "FusedLambBuilder",
    "fused_lion": "FusedLionBuilder",
}


def deepspeed_op(name: str, avx2: bool = False) -> ModuleType:
    os.environ["DS_JIT_DISABLE"] = "1"
    os.environ.setdefault("TORCH_EXTENSIONS_DIR", str(BUILDS / ("avx2" if avx2 else "native")))
    from deepspeed.ops import op_builder

    builder = getattr(op_builder, _BUILDERS[name])()
    if avx2:  # What it would choose on such a machine.
        builder.cpu_arch = lambda: "-march=x86-64-v3"
        builder.simd_width = lambda: "-D__AVX256__"
    op: ModuleType = builder.load(verbose=False)
    return op


if __name__ == "__main__":  # To build several side by side.
    deepspeed_op(sys.argv[1])
