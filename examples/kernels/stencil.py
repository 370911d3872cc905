"""A step of heat diffusion on a grid. The views need not be contiguous."""

import torch

import ds_jit

diffuse = ds_jit.Program("""
#include <ds_jit/kernel.h>

DS_JIT_KERNEL diffuse(ds_jit::index<2> cell, float rate, ds_jit::view<const float, 2> heat,
                      ds_jit::view<float, 2> inside) {
  const int64_t i = cell[0] + 1, j = cell[1] + 1;
  const float around = heat(i - 1, j) + heat(i + 1, j) + heat(i, j - 1) + heat(i, j + 1);
  inside[cell] = heat(i, j) + rate * (around - 4 * heat(i, j));
}""").kernel("diffuse")

device = "cuda" if torch.cuda.is_available() else "cpu"
heat = torch.rand(500, 700, device=device)
later = heat.clone()  # The border keeps its temperature.
inside = later[1:-1, 1:-1]
diffuse[inside.shape](0.2, heat, inside)

around = heat[:-2, 1:-1] + heat[2:, 1:-1] + heat[1:-1, :-2] + heat[1:-1, 2:]
torch.testing.assert_close(inside, 0.2 * around + 0.2 * heat[1:-1, 1:-1])
print(f"the stencil matches torch's slices on {device}")
