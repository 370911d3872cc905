"""Trains a DeepSpeedTransformerLayer and torch's own encoder layer from the same weights."""

import json
from functools import partial

import torch
from torch.nn import functional

import ds_jit

from deepspeed.ops.transformer import transformer  # isort: skip

BATCH, TOKENS, WIDTH, INNER, HEADS = 2, 32, 256, 512, 4

torch.manual_seed(0)
config = transformer.DeepSpeedTransformerConfig(
    BATCH, WIDTH, INNER, HEADS, 0.0, 0.0, 1, 0.02, pre_layer_norm=False
)
fused = transformer.DeepSpeedTransformerLayer(config).cuda()
gelu = partial(functional.gelu, approximate="tanh")
plain = torch.nn.TransformerEncoderLayer(WIDTH, HEADS, INNER, 0.0, gelu, 1e-12, True).cuda()
in_deepspeeds_order = (plain.self_attn, plain.norm1, plain.linear1, plain.linear2, plain.norm2)
twins = [parameter for part in in_deepspeeds_order for parameter in part.parameters()]
with torch.no_grad():
    for parameter, twin in zip(fused.parameters(), twins, strict=True):
        twin.copy_(parameter)

x, target = torch.randn(2, BATCH, TOKENS, WIDTH, device="cuda")
no_mask = x.new_zeros(BATCH, 1, 1, TOKENS)


def losses_of(layer, *arguments):
    optimizer, losses = torch.optim.SGD(layer.parameters(), lr=2.0), []
    for _ in range(12):
        loss = functional.mse_loss(layer(x, *arguments), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


found = {"losses": losses_of(fused, no_mask), "expected": losses_of(plain)}
found["is_ours"] = transformer.transformer_cuda_module is ds_jit.load("transformer")
print(json.dumps(found))
