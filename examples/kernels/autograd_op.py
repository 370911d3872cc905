"""SwiGLU as an op with a backward, in a model that torch.compile takes whole."""

from typing import Any

import torch

import ds_jit

program = ds_jit.Program("""
#include <ds_jit/kernel.h>

template <class T>
ds_jit::compute_t<T> sigmoid(T x) { return 1 / (1 + exp(-x)); }

template <class T>
DS_JIT_KERNEL forward(int64_t i, const T* gate, const T* up, T* out) {
  out[i] = gate[i] * sigmoid(gate[i]) * up[i];
}

template <class T>
DS_JIT_KERNEL backward(int64_t i, const T* d_out, const T* gate, const T* up, T* d_gate, T* d_up) {
  const auto open = sigmoid(gate[i]);
  d_gate[i] = d_out[i] * up[i] * open * (1 + gate[i] * (1 - open));
  d_up[i] = d_out[i] * gate[i] * open;
}""")
forward_into = program.kernel("forward").as_op("example::swiglu_forward_into")
backward_into = program.kernel("backward").as_op("example::swiglu_backward_into")


@torch.library.custom_op("example::swiglu", mutates_args=())
def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    if gate.shape != up.shape:
        raise ValueError("gate and up must have one shape")
    out = gate.new_empty(gate.shape)
    forward_into(out.numel(), gate.contiguous(), up.contiguous(), out)
    return out


@swiglu.register_fake
def _(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return gate.new_empty(gate.shape)


def save_inputs(ctx: Any, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs)


def backward(ctx: Any, d_out: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    gate, up = (tensor.contiguous() for tensor in ctx.saved_tensors)
    d_gate, d_up = torch.empty_like(gate), torch.empty_like(up)
    backward_into(gate.numel(), d_out.contiguous(), gate, up, d_gate, d_up)
    return d_gate, d_up


swiglu.register_autograd(backward, setup_context=save_inputs)


class FeedForward(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.widen = torch.nn.Linear(width, 8 * width)
        self.narrow = torch.nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> Any:
        return self.narrow(swiglu(*self.widen(x).chunk(2, dim=-1)))


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = FeedForward(16).to(device)
    # The default backend works too, where it finds the C++ compiler that it needs.
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    x = torch.randn(256, 16, device=device)
    for step in range(101):
        loss = torch.nn.functional.mse_loss(compiled(x), x.sin())
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step} on {device}: loss {loss.item():.4f}")
