"""The inference and quantization kernels, beside DeepSpeed's."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import ds_jit
import peers
from results import OURS, record
from timing import median_times, repeat

REPEATS = 20  # Launches in a row, so that the host's time is hidden.

# A title, the bytes that must be read and written, and a function of the op.
Case = tuple[str, int, Callable[[Any], object]]


def inference_cases() -> Iterator[Case]:
    for dtype, suffix in [
        (torch.float16, "fp16"),
        (torch.bfloat16, "bf16"),
        (torch.float32, "fp32"),
    ]:
        yield from _inference_cases(torch.randn(8, 4096, 4096, dtype=dtype, device="cuda"), suffix)


def _inference_cases(x: torch.Tensor, suffix: str) -> Iterator[Case]:
    other, vector, size = x.clone(), x[0, 0].clone(), x.nbytes
    yield f"layer norm {suffix}", 2 * size, lambda op: op.layer_norm(x, vector, vector, 1e-5)
    yield f"RMS norm {suffix}", 2 * size, lambda op: op.rms_norm(x, vector, 1e-5)
    yield (
        f"RMS norm, residual {suffix}",
        4 * size,
        lambda op: op.pre_rms_norm(x, other, vector, 1e-5),
    )
    yield f"gated SiLU {suffix}", size * 3 // 2, lambda op: op.gated_activation(x, vector, 4)
    for name in (f"bias_gelu_{suffix}", f"bias_relu_{suffix}"):
        yield name, 2 * size, partial(lambda name, op: getattr(op, name)(other, vector), name)


def quantizer_cases() -> Iterator[Case]:
    x = torch.randn(2**28, dtype=torch.float16, device="cuda")
    wide = [(8, "Symmetric", 8192), (4, "Symmetric", 2048)]
    for bits, kind, size in [*wide, (8, "Symmetric", 256), (4, "Asymmetric", 64)]:
        yield from _quantizer_cases(x, bits, kind, len(x) // size)


def _quantizer_cases(x: torch.Tensor, bits: int, kind: str, groups: int) -> Iterator[Case]:
    def quantize(op: Any) -> Any:
        return op.quantize(x, groups, bits, getattr(op, kind))

    data, parameters = quantize(ds_jit.load("quantizer"))
    size = x.nbytes + data.nbytes + parameters.nbytes
    title = f"{bits} bits, {kind.lower()}, groups of {len(x) // groups}"
    yield f"quantize {title}", size, quantize
    arguments = (data, parameters, groups, bits)
    yield f"dequantize {title}", size, lambda op: op.dequantize(*arguments, getattr(op, kind))


def fp_quantizer_cases() -> Iterator[Case]:
    x = torch.randn(2**28, dtype=torch.bfloat16, device="cuda")
    for bits, mantissa in [(8, 3), (12, 7), (6, 2), (4, 1)]:
        yield from _fp_quantizer_cases(x, bits, mantissa)


def _fp_quantizer_cases(x: torch.Tensor, bits: int, mantissa: int) -> Iterator[Case]:
    data = ds_jit.load("fp_quantizer").quantize(x, 512, False, bits, mantissa)
    size, out, exponent = x.nbytes + data.nbytes, torch.empty_like(x), bits - mantissa - 1
    yield f"quantize fp{bits}", size, lambda op: op.quantize(data, x, 512, False, bits, mantissa)
    yield f"dequantize fp{bits}", size, lambda op: op.dequantize(out, data, 512, mantissa, exponent)


CASES = {
    "transformer_inference": inference_cases,
    "quantizer": quantizer_cases,
    "fp_quantizer": fp_quantizer_cases,
}


def compare(name: str) -> None:
    ops = {OURS: ds_jit.load(name), "DeepSpeed": peers.built_elsewhere(name)}
    table = "Inference kernels" if name == "transformer_inference" else "Quantizers"
    for title, size, step in CASES[name]():
        times = median_times({who: partial(repeat, REPEATS, step, op) for who, op in ops.items()})
        each_call = {who: seconds / REPEATS for who, seconds in times.items()}
        record(table, title, each_call, moved={"cuda": size})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    for each in parser.parse_args().only:
        compare(each)
