"""RMSNorm with its gradient, as a library would ship it. One source serves the CPU and GPUs.

From this folder, `python -m ds_jit prewarm --ops rms_norm:KERNELS` compiles it ahead of time.
"""

from typing import Any

import torch

import ds_jit

_PROGRAM = ds_jit.Program(
    """
#include <ds_jit/kernel.h>

template <class T>
DS_JIT_KERNEL forward(ds_jit::team team, const T* x, ds_jit::span<const T> weight, float epsilon,
                      T* y, float* scales) {
  const int64_t width = weight.size();
  x += team.index() * width, y += team.index() * width;
  const float squares = team.sum(width, [](float v) { return v * v; }, x);
  const float scale = rsqrt(squares / width + epsilon);
  team.transform(width, y, [&](float v, float w) { return v * scale * w; }, x, weight.data());
  team.for_each(1, [&](int64_t) { scales[team.index()] = scale; });
}

template <class T>
DS_JIT_KERNEL input_gradient(ds_jit::team team, const T* x, ds_jit::span<const T> weight,
                             const float* scales, const T* dy, T* dx) {
  const int64_t width = weight.size();
  x += team.index() * width, dy += team.index() * width, dx += team.index() * width;
  const float scale = scales[team.index()];
  const float dot = team.sum(width, [&](int64_t j) { return dy[j] * weight[j] * x[j]; });
  const float pull = dot * scale * scale / width;
  team.for_each(width, [&](int64_t j) { dx[j] = scale * (dy[j] * weight[j] - x[j] * pull); });
}

// Each team adds up its share of the rows, into a row of `sums`.
template <class T>
DS_JIT_KERNEL weight_gradient(ds_jit::team team, ds_jit::view<const T, 2> x, const float* scales,
                              ds_jit::view<const T, 2> dy, ds_jit::view<float, 2> sums) {
  for (int64_t row = team.index(); row < x.size(0); row += sums.size(0)) {
    const float scale = scales[row];
    team.for_each(x.size(1), [&](int64_t j) {
      sums(team.index(), j) += dy(row, j) * x(row, j) * scale;
    });
  }
}""",
    name="rms_norm.cpp",
)
KERNELS = [
    _PROGRAM.kernel(name, dtypes=["float32", "float16", "bfloat16"])
    for name in ("forward", "input_gradient", "weight_gradient")
]
_forward, _input_gradient, _weight_gradient = KERNELS
_PARTIAL_SUMS = 256


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
        y, scales = torch.empty_like(x), x.new_empty(len(x), dtype=torch.float32)
        _forward[len(x)](x, weight, eps, y, scales)
        context.save_for_backward(x, weight, scales)
        return y

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        x, weight, scales = context.saved_tensors
        dy, dx = gradients[0].contiguous(), torch.empty_like(x)
        _input_gradient[len(x)](x, weight, scales, dy, dx)
        sums = scales.new_zeros(min(len(x), _PARTIAL_SUMS), len(weight))
        _weight_gradient[len(sums)](x, scales, dy, sums)
        return dx, sums.sum(0).to(weight.dtype), None


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    rows = x.reshape(-1, len(weight)).contiguous()
    y: torch.Tensor = _RmsNorm.apply(rows, weight, eps)
    return y.view(x.shape)


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(3, 100, 1000, device=device, requires_grad=True)
    weight = torch.randn(1000, device=device, requires_grad=True)
    dy = torch.randn_like(x)
    ours, theirs = rms_norm(x, weight), x * (x.square().mean(-1, True) + 1e-6).rsqrt() * weight
    results = [(y, *torch.autograd.grad(y, (x, weight), dy)) for y in (ours, theirs)]
    torch.testing.assert_close(results[0], results[1], rtol=1e-4, atol=1e-4)
    print(f"RMSNorm and both of its gradients match torch's on {device}")
