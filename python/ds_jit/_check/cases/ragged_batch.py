"""Builds the tables of a ragged batch, as DeepSpeed's second inference engine does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ds_jit._check.case import Op

Lengths = Sequence[tuple[int, int]]  # For each sequence: its cached tokens, and its new ones.


class Member(NamedTuple):
    """One sequence of a batch."""

    rows: slice  # Those of its new tokens, in the batch.
    cached: int
    places: Tensor  # Those of all its tokens, in a cache whose pages are flattened.


class RaggedBatch:
    """The pages of the sequences are shuffled. `padding` adds rows that belong to no sequence."""

    def __init__(
        self, lengths: Lengths, device: torch.device, page_size: int = 64, padding: int = 0
    ) -> None:
        self.lengths, self.page_size = lengths, page_size
        self.tokens = sum(new for _, new in lengths)
        self.rows = self.tokens + padding
        page_counts = [-(-(cached + new) // page_size) for cached, new in lengths]
        self.pages = sum(page_counts) + 1
        order = torch.randperm(self.pages, dtype=torch.int32).to(device)
        self._page_tables = order[:-1].split_with_sizes(page_counts) if lengths else []

        cached, new = torch.tensor(lengths, dtype=torch.int32).view(-1, 2).unbind(1)
        owners = torch.arange(len(lengths)).repeat_interleave(new)
        tables = (
            torch.tensor([self.tokens, len(lengths)]).int(),
            torch.stack([new.cumsum(0).int() - new, new, cached, 0 * new], dim=1),
            torch.cat([owners, torch.full([padding], -1)]).int(),
            torch.tensor([table.data_ptr() for table in self._page_tables], dtype=torch.int64),
        )
        self._host_tables = tables
        self.tables = [table.to(device) for table in tables]

    def __iter__(self) -> Iterator[Member]:
        start = 0
        for (cached, new), table in zip(self.lengths, self._page_tables, strict=True):
            offsets = torch.arange(self.page_size, device=table.device)
            places = (table[:, None] * self.page_size + offsets).flatten()
            yield Member(slice(start, start + new), cached, places[: cached + new])
            start += new

    def atoms(self, op: Op, tokens_in_atom: int = 128) -> Tensor:
        size, sequences, _, page_tables = self._host_tables
        atoms = torch.zeros(self.tokens, 8, dtype=torch.int32)
        count = op.build_atoms(atoms, size, sequences, page_tables, tokens_in_atom, self.page_size)
        return atoms[: int(count)].to(self.tables[0].device)
