"""Refuses an #include that reaches a file on disk through a macro.

Such a file is not in the cache key. A compiler would miss it, take a header of the same name in its
place, or read it by its absolute path and leave a stale binary in the cache.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from ds_jit._header_search import HeaderName, HeaderSearch, Origin
from ds_jit._lexer import INCLUDE_DIRECTIVES, Directive, Reach, Token
from ds_jit._source_text import SourceText

_PROBLEM = (
    "#include cannot read a file on disk whose name comes from a macro; write the name out, or "
    "pass the file with headers="
)


def refuse_computed_includes(files: list[tuple[SourceText, Origin]], search: HeaderSearch) -> None:
    computed = [
        (text, origin, include)
        for text, origin in files
        for include in _directives(text, *INCLUDE_DIRECTIVES)
        if not HeaderName.parse(include.operands[0].text)
    ]
    if not computed:
        return
    bodies: dict[str, list[list[Token]]] = defaultdict(list)
    for text, _ in files:
        for define in _directives(text, "define"):
            bodies[define.operands[0].text].append(define.operands[1:])
    for text, origin, include in computed:
        names = [name for each in _reached(include.operands, bodies) for name in _names_in(each)]
        if any(_may_be_on_disk(name, origin, search) for name in names):
            text.refuse(include.keyword.start, _PROBLEM)


def _directives(text: SourceText, *names: str) -> Iterator[Directive]:
    for each in text.directives:
        if each.name in names and each.operands and each.reach != Reach.NEVER:
            yield each


def _reached(tokens: list[Token], bodies: dict[str, list[list[Token]]]) -> list[list[Token]]:
    """These tokens, and the body of every macro that their expansion may use."""
    reached, unseen = [tokens], dict(bodies)
    for body in reached:
        words = [token.text for token in body]
        for word in list(unseen) if "##" in "".join(words) else words:  # Pasting can name any.
            reached += unseen.pop(word, [])
    return reached


def _names_in(tokens: list[Token]) -> Iterator[HeaderName]:
    """Each argument or body as a header's name, whether it has quotes yet or not."""
    for part in filter(None, re.split("[(),]", "".join(token.text for token in tokens))):
        yield HeaderName.parse(part) or HeaderName(part, is_quoted=True)


def _may_be_on_disk(name: HeaderName, origin: Origin, search: HeaderSearch) -> bool:
    if os.path.isabs(name.path.lstrip("<")):  # It may be only the start of the name.
        return True
    found = search.find(name, origin, is_next=False)
    return found is not None and found.is_on_disk
