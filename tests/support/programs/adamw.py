"""Trains a small model with ds_jit's AdamW and with torch's, and fails unless they agree."""

import torch

import ds_jit


def losses_with(optimizer_class):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.GELU(), torch.nn.Linear(64, 16))
    optimizer = optimizer_class(model.parameters(), lr=1e-2, weight_decay=0.1)
    losses = []
    for batch in torch.randn(50, 32, 16):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(batch), batch.flip(1))
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


ours, torchs = losses_with(ds_jit.optim.AdamW), losses_with(torch.optim.AdamW)
print(f"The loss fell from {ours[0]:.6f} to {ours[-1]:.6f}, and with torch to {torchs[-1]:.6f}.")
torch.testing.assert_close(ours, torchs, rtol=1e-4, atol=0)
assert ours[-1] < ours[0] / 2
assert ds_jit.stats()["kernels"]
