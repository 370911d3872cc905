"""Gives DeepSpeed builders that ds_jit has never heard of, and prints what becomes of them."""

import json
import sys
from pathlib import Path

import ds_jit
from ds_jit import _core

from deepspeed.ops.op_builder.builder import CUDAOpBuilder  # isort: skip

MODULE = """
#include <pybind11/pybind11.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("answer", [] { return ANSWER; }); }
"""
SOURCES = {
    "good": "__global__ void k(int* x) { *x = 1; }",
    "bad_host": "int f() { return absent(); }",
    "bad_kernel": "__global__ void k() { absent(); }",
}
folder = Path(sys.argv[1])
(folder / "module.cpp").write_text(MODULE)
for name, text in SOURCES.items():
    (folder / f"{name}.cu").write_text(text)


class LaterBuilder(CUDAOpBuilder):
    __module__ = "deepspeed.ops.op_builder.builder"

    def absolute_name(self):
        return f"deepspeed.ops.{self.name}_op"

    def sources(self):
        return [str(folder / f"{self.name}.cu"), str(folder / "module.cpp")]

    def cxx_args(self):
        return [*super().cxx_args(), "-DANSWER=42"]


def error_of(name):
    try:
        LaterBuilder(name).load()
    except ds_jit.UnavailableError as error:
        return str(error)


_core.local_gpus = lambda: _core.gpus("8.0")
good = LaterBuilder("good")
found = {
    "compatible": {name: LaterBuilder(name).is_compatible() for name in SOURCES},
    "why": good.is_compatible() or good.error_log,
    "answer": good.load().answer(),
    "errors": {name: error_of(name) for name in ("bad_host", "bad_kernel", "dc")},
}
print(json.dumps(found))
