"""Random GPU tensors, and DeepSpeed's own builds to compare with."""

import functools
import itertools
import shutil

import pytest
import torch

import peers

DTYPES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}
UNUSED = torch.empty(1)

# Around a packet, a warp's and a block's worth of them, and what a block holds in registers.
WIDTHS = [1, 3, 7, 8, 9, 31, 248, 256, 264, 1023, 1024, 1032, 4096, 8200, 16392, 20001]
ROWS = [0, 1, 3, 4, 5, 33, 130]


class Random:
    """Makes normal tensors; with `offset`, at addresses that are no multiple of 16."""

    def __init__(self, dtype, offset=0):
        self.dtype, self.offset = dtype, offset

    def __call__(self, *shape, scale=1.0):
        return self.copy(scale * torch.randn(shape, device="cuda"))

    def copy(self, tensor):
        memory = torch.empty(tensor.numel() + self.offset, dtype=self.dtype, device="cuda")
        return memory[self.offset :].view(tensor.shape).copy_(tensor)


def shapes():
    return [(1, rows, width) for width in WIDTHS for rows in ROWS] + [(2, 3, 0), (3, 50, 72)]


class ForDtype:
    """An op whose functions can be named without their dtype."""

    def __init__(self, op, dtype):
        self._op, self._suffix = op, DTYPES[dtype]

    def __getattr__(self, name):
        return getattr(self._op, f"{name}_{self._suffix}", None) or getattr(self._op, name)


@functools.cache
def peer(name):
    if not peers.library_of(name).exists() and shutil.which("nvcc") is None:
        pytest.skip("needs nvcc, to build DeepSpeed's own op")
    return peers.built_elsewhere(name)


def distinct_replays(draw):
    """Captures two calls and replays them twice. The results must differ, yet follow the seed."""
    draw()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        outputs = draw(), draw()

    def replay():
        graph.replay()
        return [output.clone() for output in outputs]

    torch.manual_seed(1)
    results = replay() + replay()
    assert not any(torch.equal(*pair) for pair in itertools.combinations(results, 2))
    torch.manual_seed(1)
    assert torch.equal(replay()[0], results[0])
    return results
