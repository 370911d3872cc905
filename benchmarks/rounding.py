"""Fine-tunes distilgpt2 in float32, and in pure bfloat16 with each kind of rounding.

The text is Python's language reference. The runs see the same batches, without dropout.
"""

import argparse
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import matplotlib.pyplot as plt
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForCausalLM, AutoTokenizer

import ds_jit

MODEL = "distilbert/distilgpt2"
BATCH, LENGTH, HELD_OUT_ROWS, MEASUREMENTS = 2, 32, 16, 6

# The dtype, whether rounding is stochastic, and the colour.
RUNS = {
    "float32": (torch.float32, False, "#8a8a8a"),
    "bfloat16, to nearest": (torch.bfloat16, False, "#e08a1e"),
    "bfloat16, stochastic": (torch.bfloat16, True, "#0b5fa5"),
}


class ProductsInFloat32(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Tensor cores also sum in float32. On AVX2, torch's bfloat16 products would take an hour."""

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default) and args[0].is_cpu:
            return func(*(each.float() for each in args), **kwargs or {}).to(args[0].dtype)
        return func(*args, **kwargs or {})


def shuffled_rows() -> torch.Tensor:
    words = " ".join(topics.values()).split()
    tokens = AutoTokenizer.from_pretrained(MODEL)(" ".join(words), verbose=False).input_ids
    rows = torch.tensor(tokens).unfold(0, LENGTH, LENGTH)
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]


def held_out_losses(
    rows: torch.Tensor, dtype: torch.dtype, stochastic: bool, steps: int, lr: float
) -> dict[int, float]:
    """By the number of steps taken."""
    model = AutoModelForCausalLM.from_pretrained(MODEL).to(rows.device, dtype).eval()
    optimizer = ds_jit.optim.AdamW(model.parameters(), lr=lr, stochastic_rounding=stochastic)
    held_out, batches = rows[:HELD_OUT_ROWS], torch.split(rows[HELD_OUT_ROWS:], BATCH)

    @torch.no_grad()
    def measure() -> float:
        return float(model(held_out, labels=held_out).loss)

    losses = {0: measure()}
    for step, batch in enumerate(batches[:steps], 1):
        optimizer.zero_grad()
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        if step % max(steps // MEASUREMENTS, 1) == 0:
            losses[step] = measure()
    return losses


def main(device: str, steps: int, lr: float, output: Path) -> None:
    rows = shuffled_rows().to(device)
    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for title, (dtype, stochastic, colour) in RUNS.items():
        with ProductsInFloat32():  # type: ignore[no-untyped-call]
            losses = held_out_losses(rows, dtype, stochastic, steps, lr)
        print(f"{title}:", " -> ".join(f"{loss:.3f}" for loss in losses.values()), flush=True)
        style = "o--" if stochastic else "o-"
        axes.plot(list(losses), list(losses.values()), style, color=colour, label=title, ms=3)
    axes.set(xlabel="Steps", ylabel="Loss on held-out text", title=f"distilgpt2, AdamW, lr={lr:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(output, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--lr", type=float, default=1e-5)
    parser.add_argument("--output", type=Path, default=Path("docs/plots/rounding.png"))
    options = parser.parse_args()
    main(options.device, options.steps, options.lr, options.output)
