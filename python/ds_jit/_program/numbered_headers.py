"""Gives a source the form in which the first release's packs have it.

There, each header from disk has a number, and the includes name that. The result is used only if a
pack has exactly this text, so it need not be right for every source.
"""

import os
from pathlib import Path

from ds_jit import _core
from ds_jit._program.source_text import SourceText, read_source


def numbered(
    tree: _core.HeaderTree,
    text: str,
    beside: str | None,
    given: dict[str, str],
    files: dict[str, str],
) -> tuple[str, dict[str, str]]:
    """The source's text and headers. The text is empty if a file can be reached in another way."""
    inclusions = tree.inclusions()
    names = {Path(name): name for name in given}
    unread: list[tuple[Path, str]] = []

    def rewritten(content: str, file: Path, folder: str | Path | None, shown: str) -> str:
        pieces, copied = [], 0
        for include in SourceText(content).includes():
            if not (found := inclusions[file].get(include.name)):
                continue
            spelled = include.name[1:-1]
            if found not in names:
                is_quoted = folder is not None and include.name.startswith('"')
                is_beside = is_quoted and Path(folder or "", spelled).is_file()
                name = files.get(spelled, spelled)
                name = os.path.join(os.path.dirname(shown) if is_beside else "", name)
                names[found] = f"included/{len(names) - len(given)}.h"
                unread.append((found, os.path.normpath(name).replace("\\", "/")))
            if names[found] != spelled:
                pieces += [content[copied : include.start], f"<{names[found]}>"]
                copied = include.start + len(include.name)
        return "".join(pieces) + content[copied:]

    text = rewritten(text, Path(), beside, "")
    headers = {name: rewritten(each, Path(name), None, name) for name, each in given.items()}
    while unread:
        file, shown = unread.pop()
        content = rewritten(SourceText(read_source(file)).vetted(), file, file.parent, shown)
        headers[names[file]] = f'#line 1 "{shown}"\n{content}'
    return text if len(headers) + 1 == len(inclusions) else "", headers
