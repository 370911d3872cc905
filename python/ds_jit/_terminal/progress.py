"""Progress bars, which take the place of the loader's line about a long compile."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

from tqdm import tqdm

from ds_jit import _core

Bar: TypeAlias = "tqdm[Any]"


@contextlib.contextmanager
def bar(title: str, total: int, unit: str, **options: Any) -> Iterator[Bar]:
    """On standard error. The options are tqdm's."""
    with (
        tqdm(desc=title, total=total, unit=unit, file=sys.stderr, **options) as made,
        contextlib.nullcontext() if made.disable else pauses_unexplained(),
    ):
        yield made


@contextlib.contextmanager
def pauses_unexplained() -> Iterator[None]:
    before = _core.set_pauses_explained(False)
    try:
        yield
    finally:
        _core.set_pauses_explained(before)
