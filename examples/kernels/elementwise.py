"""One portable kernel: bias and GELU in a single pass, for any dtype, on the CPU or a GPU."""

import torch

import ds_jit

bias_gelu = ds_jit.Program("""
#include <ds_jit/kernel.h>

template <class T>
DS_JIT_KERNEL bias_gelu(int64_t i, ds_jit::span<const T> x, T bias, ds_jit::span<T> y) {
  using Real = ds_jit::compute_t<T>;
  const Real sum = x[i] + bias;
  y[i] = sum / 2 * (1 + erf(sum * Real(0.7071067811865476)));
}""").kernel("bias_gelu")

if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for dtype in (torch.float32, torch.bfloat16, torch.float64):
        x = torch.randn(1_000_000, dtype=dtype, device=device)
        y = torch.empty_like(x)
        bias_gelu[x.numel()](x, 0.5, y)
        torch.testing.assert_close(y, torch.nn.functional.gelu(x.double() + 0.5).to(dtype))
        print(f"{dtype} on {device} matches torch")
