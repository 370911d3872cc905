"""An app for PyInstaller to freeze. It uses both compilers, and no torch."""

import json
import pkgutil
import sys

import numpy as np

import ds_jit
from ds_jit import _installation

saxpy = ds_jit.Program("""
#include <ds_jit/kernel.h>
DS_JIT_KERNEL saxpy(int64_t i, float a, ds_jit::span<const float> x, ds_jit::span<float> y) {
  y[i] += a * x[i];
}""").kernel("saxpy")
x, y = np.arange(3, dtype=np.float32), np.ones(3, dtype=np.float32)
saxpy[3](np.float32(2), x, y)

print(
    json.dumps(
        {
            "y": y.tolist(),
            "compiled": ds_jit.stats()["compiled"],
            "gpu_parameters": [kind for kind, _ in saxpy._parameters(True, True)],
            "nvrtc": str(_installation.nvrtc_libraries()[0]),
            "hook_modules": [each.name for each in pkgutil.iter_modules(ds_jit.deepspeed.__path__)],
            "packages": [each.name for each in pkgutil.iter_modules([sys._MEIPASS])],
        }
    )
)
