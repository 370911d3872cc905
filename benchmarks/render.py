"""Fills the tables of the manual's page of benchmarks from a run's results, and draws its plots."""

import argparse
import re
from pathlib import Path

import results
from results import OURS, Row, shown

DOCS = Path(__file__).parents[1] / "docs"
PAGE = DOCS / "internals/benchmarks.md"
RESULTS = DOCS / "internals/benchmarks.jsonl"

# The page marks each table's place.
PLACE = re.compile(r"(<!-- table: (?P<name>[^\n]+) -->\n).*?(<!-- end -->)", re.DOTALL)
TIE = 0.02  # Less than two runs differ by.


def bandwidths(rows: list[Row]) -> dict[str, float]:
    machines = (row for row in rows if row.table == "machine")
    return {
        device: size / row.figures[OURS] for row in machines for device, size in row.moved.items()
    }


def losses(rows: list[Row]) -> list[Row]:
    lost = (row for row in rows if row.lead is not None and round(row.lead, 2) < 1 - TIE)
    return sorted(lost, key=lambda row: row.lead or 0)


def cells_of(row: Row, limits: dict[str, float]) -> dict[str, str]:
    cells = {who: shown(figure, row.unit) for who, figure in row.figures.items()}
    if row.lead is not None:
        lead = f"{row.lead:,.0f}x" if row.lead >= 20 else f"{row.lead:.2f}x"
        cells["Lead"] = f"**{lead}**" if losses([row]) else lead
    for device, size in row.moved.items():
        cells["Bandwidth"] = f"{size / row.figures[OURS] / limits[device]:.0%}"
    return cells | row.notes


def markdown(titled: list[tuple[str, dict[str, str]]], last: list[str]) -> str:
    """The columns in `last` follow the others."""
    found = dict.fromkeys(column for _, cells in titled for column in cells)
    columns = sorted(
        found, key=lambda name: (name != OURS, last.index(name) if name in last else -1)
    )
    lines = [["", *columns], *([title, *(c.get(n, "") for n in columns)] for title, c in titled)]
    header, *body = (
        "|" + "".join(f" {cell} |" if cell else " |" for cell in line) + "\n" for line in lines
    )
    return header + "|" + "---|" * len(lines[0]) + "\n" + "".join(body)


def table(name: str, rows: list[Row]) -> str:
    limits = bandwidths(rows)
    if name == "losses":
        return markdown(
            [(f"{row.table}: {row.title}", loss_cells(row)) for row in losses(rows)], []
        )
    own = [row for row in rows if row.table == name]
    if not own:
        raise SystemExit(f"The results have no rows for the table '{name}'; run its benchmark.")
    if name == "machine":
        speeds = ({"Bandwidth": f"{limits[next(iter(row.moved))] / 1e9:,.0f} GB/s"} for row in own)
        return markdown([(r.title, s | r.notes) for r, s in zip(own, speeds, strict=True)], [])
    last = ["Lead", "Bandwidth", *(column for row in own for column in row.notes)]
    return markdown([(row.title, cells_of(row, limits)) for row in own], last)


def loss_cells(row: Row) -> dict[str, str]:
    winner = min(row.figures, key=row.figures.__getitem__)
    return {"The best peer": winner, "Lead": f"{row.lead:.2f}x"}


def rendered(page: str, rows: list[Row]) -> str:
    placed = {found["name"] for found in PLACE.finditer(page)}
    if homeless := {row.table for row in rows} - placed:
        raise SystemExit(f"{PAGE.name} has no place for {sorted(homeless)}; add one for each.")
    return PLACE.sub(lambda found: found[1] + table(found["name"], rows) + found[3], page)


if __name__ == "__main__":
    import plot

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", default=RESULTS)
    given = parser.parse_args().results
    measured = results.read(given)
    page = rendered(PAGE.read_text(encoding="utf-8"), measured)
    PAGE.write_text(page, encoding="utf-8")
    RESULTS.write_bytes(given.read_bytes())
    order = [found["name"] for found in PLACE.finditer(page)]
    measured.sort(key=lambda row: order.index(row.table))
    plot.summary(measured, TIE).savefig(DOCS / "plots/summary.png", dpi=110)
    plot.optimizers(measured, bandwidths(measured)).savefig(DOCS / "plots/optimizers.png", dpi=110)
