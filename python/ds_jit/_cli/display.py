"""What a command shows while it works."""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TextIO

from tqdm import tqdm

from ds_jit._terminal import progress
from ds_jit._terminal.table import row

# The steps take such different times that a rate or an estimate would mislead.
_BAR_FORMAT = "{desc}: |{bar:20}| {n_fmt}/{total_fmt} [{elapsed}{postfix}]"


class Display:
    def __init__(self, output: TextIO | None) -> None:
        """With no `output`, it shows only progress bars."""
        self._output = output
        self._cause_numbers: dict[str, int] = {}

    def line(self, text: str = "") -> None:
        if self._output is None:
            return
        with tqdm.external_write_mode(file=sys.stderr):
            try:
                print(text, file=self._output, flush=True)
            except BrokenPipeError:  # A reader such as `head` must not change the exit status.
                with open(os.devnull, "wb") as nowhere:
                    os.dup2(nowhere.fileno(), self._output.fileno())

    def row(self, cells: Sequence[str], widths: Sequence[int]) -> None:
        self.line(row(cells, widths))

    def cite(self, cause: str) -> str:
        """Spells out and numbers a cause the first time, and gives only the number after that."""
        if cause in self._cause_numbers:
            return f"see [{self._cause_numbers[cause]}]"
        self._cause_numbers[cause] = len(self._cause_numbers) + 1
        return f"[{self._cause_numbers[cause]}] {cause}"

    def bar(self, title: str, steps: int) -> AbstractContextManager[progress.Bar]:
        """Only on a terminal, since in a log it would run into the lines."""
        options = {"disable": None, "leave": False, "bar_format": _BAR_FORMAT}
        return progress.bar(title, steps, "step", **options)
