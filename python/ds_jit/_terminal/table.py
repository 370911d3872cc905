"""Lays rows out in columns, for the command line and for `ds_report`."""

from collections.abc import Iterable, Sequence


def table(rows: Sequence[Sequence[object]]) -> str:
    widths = widths_of(rows)
    return "\n".join(row(cells, widths[:-1]) for cells in rows)


def widths_of(rows: Iterable[Sequence[object]]) -> list[int]:
    return [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]


def row(cells: Sequence[object], widths: Sequence[int]) -> str:
    """The last cell has no width, so a row can be printed before the next one's is known."""
    padded = (str(cell).ljust(width) for cell, width in zip(cells, [*widths, 0], strict=True))
    return "  ".join(padded).rstrip()
