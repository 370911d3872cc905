"""The plots that render.py draws."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from results import OURS, Row

BLUE, GREY, RED = "#0b5fa5", "#8a8a8a", "#d1342f"
COLOURS = {OURS: BLUE, "DeepSpeed": "#e08a1e", "torch fused": GREY}


def summary(rows: list[Row], tie: float) -> Figure:
    """A dot for each row that has a peer, and a line of dots for each table."""
    leads: dict[str, list[float]] = {}
    for row in rows:
        if row.lead is not None:
            leads.setdefault(row.table, []).append(round(row.lead, 2))
    figure = Figure(figsize=(9.5, 1.2 + 0.3 * len(leads)), layout="constrained")
    axes = figure.add_subplot()
    for line, each in enumerate(leads.values()):
        heights = [line + 0.5 * ((place + 0.5) / len(each) - 0.5) for place in range(len(each))]
        colours = [RED if lead < 1 - tie else BLUE if lead > 1 + tie else GREY for lead in each]
        axes.scatter(each, heights, 22, colours, linewidths=0, zorder=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    lowest, highest = axes.get_xlim()
    ticks = [tick for tick in (0.1, 0.25, 0.5, 1, 2, 5, 10, 100, 1000) if lowest <= tick <= highest]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_yticks(range(len(leads)), list(leads), fontsize=9)
    axes.set(ylim=(len(leads) - 0.5, -0.5), xlabel="ds_jit's lead over the best peer in the row")
    axes.grid(axis="y", color="#eeeeee")
    axes.spines[["top", "right"]].set_visible(False)
    meanings = {"A peer wins": RED, f"Within {tie:.0%}": GREY, "ds_jit wins": BLUE}
    keys = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in meanings.values()]
    figure.legend(keys, meanings, loc="outside upper center", ncols=3, frameon=False)
    return figure


def optimizers(rows: list[Row], bandwidths: dict[str, float]) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, device in zip(panels, ("GPU", "CPU"), strict=True):
        own = [row for row in rows if row.table == f"Optimizers, {device}"]
        position, middles = 0.0, []
        for row in own:
            ((name, size),) = row.moved.items()
            middles.append(position + (len(row.figures) - 1) / 2)
            for who, seconds in row.figures.items():
                share = 100 * size / seconds / bandwidths[name]
                bar = axes.barh(position, share, 0.9, color=COLOURS[who])
                axes.bar_label(bar, [f"{seconds * 1e3:.3g} ms"], padding=2, fontsize=7)
                position += 1
            position += 0.8
        axes.set_yticks(middles, [row.title for row in own], fontsize=8)
        axes.set(ylim=(position - 0.8, -1), title=device)
        axes.set_xlabel("% of the memory's bandwidth; longer is faster")
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    keys = [Patch(color=colour) for colour in COLOURS.values()]
    figure.legend(keys, COLOURS, loc="outside upper center", ncols=3, frameon=False)
    return figure
