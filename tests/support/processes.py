"""A compile that never ends, and the child processes that run one."""

import contextlib
import re
from pathlib import Path

from support import HEADER

ENDLESS = f"""{HEADER}
template <int N, class T> struct Tree : Tree<N - 1, T*>, Tree<N - 1, T (*)()> {{}};
template <class T> struct Tree<0, T> {{}};
DS_JIT_KERNEL k(int64_t i) {{ Tree<40, int> tree; }}"""


def compilers_started_by(parent):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if re.search(rf"\(ds-jit-\w+\) \w {parent} ", path.read_text()):
                found.append(path)
    return found
