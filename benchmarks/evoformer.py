"""The Evoformer's attention, forward and backward, beside eager torch and DeepSpeed's own build.

DeepSpeed's needs nvcc, and is left out if it does not build.
"""

import argparse
import functools
import subprocess
from collections.abc import Callable, Sequence
from types import ModuleType

import torch
from deepspeed.ops.deepspeed4science import DS4Sci_EvoformerAttention, evoformer_attn
from torch import Tensor

import ds_jit
import peers
from results import OURS, record
from timing import Step, median_times

Attention = Callable[..., Tensor]

# Sequences, tokens, heads and the head size in OpenFold, and whether there is a pair bias.
LAYERS = {
    "MSA rows": (128, 256, 8, 32, True),
    "MSA columns": (256, 128, 8, 32, False),
    "extra MSA rows": (1024, 256, 8, 8, True),
    "triangle": (256, 256, 4, 32, True),
    "triangle, 701 residues": (701, 701, 4, 32, True),
    "heads of 64": (256, 256, 4, 64, True),
}


def eager(q: Tensor, k: Tensor, v: Tensor, *biases: Tensor) -> Tensor:
    q, k, v = (x.transpose(-2, -3) for x in (q, k, v))
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    for bias in biases:
        scores += bias
    return torch.matmul(scores.softmax(-1), v).transpose(-2, -3)


def fused(op: ModuleType, q: Tensor, k: Tensor, v: Tensor, *biases: Tensor) -> Tensor:
    evoformer_attn.kernel_ = op  # Where DeepSpeed keeps the op, for the backward pass too.
    output: Tensor = DS4Sci_EvoformerAttention(q, k, v, list(biases))
    return output


def contestants() -> dict[str, Attention]:
    found: dict[str, Attention] = {
        OURS: functools.partial(fused, ds_jit.load("evoformer_attn")),
        "Eager torch": eager,
    }
    try:
        found["DeepSpeed"] = functools.partial(fused, peers.built_elsewhere("evoformer_attn"))
    except subprocess.CalledProcessError:
        print("DeepSpeed's own op does not build here.")
    return found


def inputs_of(layer: str, dtype: torch.dtype) -> list[Tensor]:
    sequences, tokens, heads, size, has_pair_bias = LAYERS[layer]
    leaf = functools.partial(torch.randn, dtype=dtype, device="cuda", requires_grad=True)
    is_hidden = torch.rand(1, sequences, 1, 1, tokens, device="cuda") < 0.1
    inputs = [leaf(1, sequences, tokens, heads, size) for _ in range(3)]
    inputs.append((is_hidden * -1e4).to(dtype))
    return [*inputs, leaf(1, 1, heads, tokens, tokens)] if has_pair_bias else inputs


def train(attention: Attention, inputs: Sequence[Tensor], grad: Tensor) -> Sequence[Tensor]:
    return torch.autograd.grad(attention(*inputs), [x for x in inputs if x.requires_grad], grad)


def peak_bytes(step: Step) -> int:
    """Beyond the inputs."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    step()
    return torch.cuda.max_memory_allocated() - before


def compare(layer: str, dtype: torch.dtype, attentions: dict[str, Attention]) -> None:
    inputs = inputs_of(layer, dtype)
    grad = torch.randn_like(inputs[0])
    steps: dict[str, Step] = {
        name: functools.partial(train, each, inputs, grad) for name, each in attentions.items()
    }
    title = f"{layer[0].upper()}{layer[1:]}: {', '.join(map(str, LAYERS[layer][:4]))}"
    record("Evoformer", title, median_times(steps))
    record("Evoformer's memory", title, {who: peak_bytes(s) for who, s in steps.items()}, "bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", choices=["bfloat16", "float16"], default="bfloat16")
    dtype = getattr(torch, parser.parse_args().dtype)
    attentions = contestants()
    for layer in LAYERS:
        compare(layer, dtype, attentions)


if __name__ == "__main__":
    main()
