"""Softmax cross-entropy and its gradient, in one pass of a team over each row."""

import torch

import ds_jit

loss_and_gradient = ds_jit.Program("""
#include <ds_jit/kernel.h>

template <class T>
DS_JIT_KERNEL cross_entropy(ds_jit::team team, ds_jit::view<const T, 2> logits,
                            const int64_t* targets, float* losses, ds_jit::view<T, 2> gradient) {
  const int64_t row = team.index(), classes = logits.size(1), target = targets[row];
  const float top = team.max(classes, [&](int64_t j) { return logits(row, j); });
  const auto weight = [&](int64_t j) { return exp(logits(row, j) - top); };
  const float total = team.sum(classes, weight);
  team.for_each(1, [&](int64_t) { losses[row] = log(total) + top - logits(row, target); });
  team.for_each(classes, [&](int64_t j) { gradient(row, j) = weight(j) / total - (j == target); });
}""").kernel("cross_entropy")

device = "cuda" if torch.cuda.is_available() else "cpu"
logits = torch.randn(64, 50_257, device=device)
targets = torch.randint(50_257, (64,), device=device)
losses, gradient = torch.empty(64, device=device), torch.empty_like(logits)
loss_and_gradient[len(logits)](logits, targets, losses, gradient)

expected = torch.nn.functional.cross_entropy(logits.requires_grad_(), targets, reduction="none")
torch.testing.assert_close(losses, expected)
torch.testing.assert_close(gradient, torch.autograd.grad(expected.sum(), logits)[0])
print(f"the losses and their gradient match torch's on {device}")
