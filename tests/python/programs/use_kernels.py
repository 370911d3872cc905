"""Runs some kernels, checks their results, and prints ds_jit.stats()."""

import json
import sys

import torch

import ds_jit

SOURCE = """
#include <ds_jit/kernel.h>
DS_JIT_KERNEL add(int64_t i, float* x) { x[i] += N; }"""

for number in range(int(sys.argv[1])):
    x = torch.ones(100)
    ds_jit.Program(SOURCE, defines={"N": number}).kernel("add")[100](x)
    assert x.eq(1 + number).all()
print(json.dumps(ds_jit.stats()))
