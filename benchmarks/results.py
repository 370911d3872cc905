"""Keeps what the benchmarks measure as rows of data, from which render.py makes the tables."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

OURS = "ds_jit"
VARIABLE = "BENCHMARK_RESULTS"  # Names the file to add rows to. Without it, they are only printed.

Unit = Literal["seconds", "bytes", "share"]

_SCALES: dict[Unit, dict[str, float]] = {
    "seconds": {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9},
    "bytes": {"GB": 1e9, "MB": 1e6},
    "share": {"%": 1e-2},
}


@dataclass
class Row:
    table: str
    title: str
    figures: dict[str, float]  # Those of ds_jit and of its peers. Less is better.
    unit: Unit = "seconds"
    moved: dict[str, float] = field(default_factory=dict)  # The bytes, under the device's name.
    notes: dict[str, str] = field(default_factory=dict)  # Further columns.

    @property
    def lead(self) -> float | None:
        """How many times as good as the best peer ds_jit is."""
        peers = [figure for who, figure in self.figures.items() if who != OURS]
        return min(peers) / self.figures[OURS] if peers else None


def shown(figure: float, unit: Unit = "seconds") -> str:
    """With three significant digits."""
    scales = _SCALES[unit]
    name = next((name for name in scales if abs(figure) >= scales[name]), list(scales)[-1])
    return f"{float(f'{figure / scales[name]:.3g}'):,g} {name}".replace(" %", "%")


def record(
    table: str,
    title: str,
    figures: dict[str, float],
    unit: Unit = "seconds",
    *,
    moved: dict[str, float] | None = None,
    notes: dict[str, str] | None = None,
) -> None:
    row = Row(table, title.replace("torch.", ""), figures, unit, moved or {}, notes or {})
    cells = {who: shown(figure, unit) for who, figure in figures.items()} | row.notes
    lead = "" if row.lead is None else f"; {row.lead:.2f}x"
    print(f"{row.title}: {', '.join(map(' '.join, cells.items()))}{lead}", flush=True)
    if path := os.environ.get(VARIABLE):
        with open(path, "a", encoding="utf-8") as file:
            file.write(json.dumps(asdict(row), ensure_ascii=False) + "\n")


def read(path: Path) -> list[Row]:
    return [Row(**json.loads(line)) for line in path.read_text(encoding="utf-8").splitlines()]
