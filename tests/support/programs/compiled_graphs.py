"""Compares torch.compile's results on the CPU with eager torch's, for the named graphs."""

import copy
import json
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

import ds_jit


def same(function, *inputs, tolerance=None, **options):
    found = torch.compile(function, fullgraph=True, **options)(*inputs)
    torch.testing.assert_close(
        found, function(*inputs), rtol=tolerance, atol=tolerance, equal_nan=True
    )


def same_in_training(model, x, **options):
    results = []
    for wrap in (lambda each: torch.compile(each, **options), lambda each: each):
        own = copy.deepcopy(model)
        output = wrap(own)(x)
        output.square().mean().backward()
        results.append([output, *(each.grad for each in own.parameters()), *own.buffers()])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def pointwise():
    same(lambda x: (x.sin() + 1).softmax(-1), torch.randn(300, 70))


def training():
    layers = nn.Linear(33, 70), nn.GELU(), nn.LayerNorm(70), nn.Linear(70, 9), nn.Softmax(-1)
    same_in_training(nn.Sequential(*layers), torch.randn(300, 33))


def functions():
    names = "sin cos tan asin acos atan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p erf erfc"
    names += " erfinv lgamma sigmoid rsqrt asinh acosh atanh round sign"

    def every(x, y):
        binary = torch.atan2, torch.pow, torch.hypot, torch.fmod, torch.copysign, torch.nextafter
        return [getattr(torch, name)(x) for name in names.split()] + [f(x, y) for f in binary]

    for dtype in torch.float32, torch.float64:
        x = 3 * torch.randn(1003, dtype=dtype)
        x[:4] = torch.tensor([0, torch.inf, -torch.inf, torch.nan])
        same(every, x, torch.randn_like(x), dynamic=False)


def sizes_and_errors():
    def gather(x, index, shift):
        return (x[index] * 2).amax(1), x.t().cumsum(0).argmax(0) // shift

    compiled = torch.compile(gather, dynamic=True)
    for rows, shift in (5, 2), (41, 3):
        inputs = torch.randn(rows, rows + 2), torch.randint(rows, (7,)), shift
        torch.testing.assert_close(compiled(*inputs), gather(*inputs))
    torch.set_num_threads(1)  # With any compiler, an error on OpenMP's threads ends the process.
    with pytest.raises(RuntimeError, match="out of bounds"):
        torch.compile(lambda x, index: x[index] + 1)(torch.ones(3), torch.tensor([0, 5]))


def other_types():
    def mixed(half, brain, whole, mask):
        sums = (half * half).sum(0), brain.float().var(1).to(brain.dtype), mask.any(1)
        return *sums, torch.where(mask, whole % 7, whole >> 1).to(torch.uint8), whole.prod(0)

    x = torch.randn(130, 67)
    same(mixed, x.half(), x.bfloat16(), (x * 50).long(), x > 2, tolerance=2e-2)
    same(lambda x: (x.to(torch.float8_e4m3fn).float(), torch.complex(x, x) + 1j), x)


def convolution():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.SiLU(), nn.MaxPool2d(2), nn.Upsample((9, 9))
    same_in_training(nn.Sequential(*layers), torch.randn(4, 3, 20, 20))


def transformer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, batch_first=True)
    same_in_training(nn.Sequential(nn.Embedding(50, 32), layer), torch.randint(50, (6, 17)))


def scatter_and_loss():
    def step(x, labels):
        counts = torch.zeros(10).index_add(0, labels, x[:, 0])
        return counts, functional.cross_entropy(x, labels), functional.pad(x, (1, 2), "reflect")

    same(step, torch.randn(20_000, 10), torch.randint(10, (20_000,)), tolerance=1e-3)


def random():
    kept = torch.compile(lambda x: functional.dropout(x, 0.25))(torch.ones(100_000))
    assert abs((kept == 0).float().mean() - 0.25) < 0.01
    assert abs(torch.compile(lambda x: torch.randn_like(x) + x)(kept * 0).std() - 1) < 0.02


def without_vectors():
    same(lambda x: (x.erf() * x).softmax(0), torch.randn(300, 50), options={"cpp.simdlen": 1})
    same(lambda x: (x.erf() * x).softmax(0), torch.randn(300, 50), options={"cpp.simdlen": 256})


def unbuildable():
    """Inductor's C++ wrapper needs libtorch."""
    layers = nn.Linear(3, 4), nn.Tanh()
    same_in_training(nn.Sequential(*layers), torch.randn(5, 3), options={"cpp_wrapper": True})
    same(lambda x: x.sin() + 1, torch.randn(9), options={"cpp_wrapper": True})


if "--own-sleef" in sys.argv:
    from ds_jit._hook import inductor_kernel

    sys.argv.remove("--own-sleef")
    inductor_kernel._has_sleef = lambda: False
torch.manual_seed(0)
for name in sys.argv[1:]:
    globals()[name]()
print(json.dumps({"compiled": [each["compiled"] for each in ds_jit.stats()["kernels"]]}))
