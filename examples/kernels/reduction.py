"""A plain CUDA kernel from a file: a reduction in shared memory. It needs a GPU."""

from pathlib import Path

import torch

import ds_jit

THREADS = 256

kernel = ds_jit.Program.from_file(Path(__file__).with_suffix(".cu")).kernel("row_sums")


def row_sums(matrix: torch.Tensor) -> torch.Tensor:
    rows, columns = matrix.shape
    sums = torch.empty(rows, device=matrix.device)
    kernel[rows, THREADS, 4 * THREADS](matrix, columns, sums)
    return sums


if __name__ == "__main__":
    for dtype in (torch.float32, torch.float16):
        matrix = torch.randn(300, 5000, dtype=dtype, device="cuda")
        expected = matrix.double().sum(1).float()
        torch.testing.assert_close(row_sums(matrix), expected, atol=1e-3, rtol=0)
        print(f"{dtype} on cuda matches torch")
