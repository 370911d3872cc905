"""Draws the figures that optimizers.py kept, one panel for each file."""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

COLOURS = {
    "ds_jit.optim": "#0b5fa5",
    "ds_jit.optim, stochastic": "#1f9e89",
    "DeepSpeed on ds_jit": "#6fb1e3",
    "DeepSpeed": "#e08a1e",
    "torch fused": "#8a8a8a",
    "torchao, stochastic": "#a05fb4",
}


def draw(axes: Axes, cases: list[dict[str, Any]]) -> None:
    position, middles = 0.0, []
    for case in cases:
        names = [name for name in COLOURS if name in case["seconds"]]
        middles.append(position + (len(names) - 1) / 2)
        for name in names:
            seconds = case["seconds"][name]
            share = case["bytes"] / seconds / case["limit"]
            bar = axes.barh(position, 100 * share, 0.9, color=COLOURS[name])
            axes.bar_label(bar, [f"{seconds * 1e3:.3g} ms"], padding=2, fontsize=7)
            position += 1
        position += 0.8
    axes.set_yticks(middles, [case["title"] for case in cases], fontsize=8)
    axes.set(ylim=(position - 0.8, -1), xlim=(0, 135))
    on_gpu = cases[0]["device"] == "cuda"
    axes.set_title("GPU" if on_gpu else "CPU")
    axes.set_xlabel(f"% of the run's best {'copy' if on_gpu else 'add_'}; longer is faster")
    axes.spines[["top", "right"]].set_visible(False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, default=Path("docs/plots/optimizers.png"))
    options = parser.parse_args()
    figure = plt.figure(figsize=(5.5 * len(options.figures), 7.5), layout="constrained")
    panels = [json.loads(path.read_text()) for path in options.figures]
    for number, panel in enumerate(panels, 1):
        draw(figure.add_subplot(1, len(panels), number), panel)
    names = [n for n in COLOURS if any(n in case["seconds"] for each in panels for case in each)]
    keys = [plt.Rectangle((0, 0), 1, 1, color=COLOURS[name]) for name in names]  # type: ignore[attr-defined]
    figure.legend(keys, names, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(options.output, dpi=110)
