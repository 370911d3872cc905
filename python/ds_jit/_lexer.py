"""Splits C++ into comments, literals and directives as a preprocessor does, in linear time.

No pattern here backtracks after a long match. An unterminated comment or literal runs to the end of
its line or of the text, and the compiler reports it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

SPLICE = re.compile(r"\\(?P<blanks>[ \t\f\v]*)\r?\n")
INCLUDE_DIRECTIVES = ("include", "include_next", "import")
INCLUDE_TESTS = ("__has_include", "__has_include_next")

_RAW_OPENING = r'(?:u8|[uUL])?R"[^\s()\\]{0,16}\('
_NUMBER = r"[0-9](?:'?\w+|\.)*"  # Its apostrophes separate digits.
_ANYWHERE = rf"""
    (?P<comment> //[^\n]* | /\*(?s:.*?)(?:\*/|\Z) )
  | (?P<raw> {_RAW_OPENING} )
  | (?P<literal> "[^"\\\n]*(?:\\.[^"\\\n]*)*"? | '[^'\\\n]*(?:\\.[^'\\\n]*)*'? )
"""
# Between directives, code is taken in long runs, since each token costs a trip through Python.
_IN_CODE = re.compile(
    rf"""{_ANYWHERE}
  | (?P<hash> \# | %: )
  | (?P<code> (?: {_NUMBER} | (?!{_RAW_OPENING})[\w$]+ | [^\w$"'/\#%]+ ){{1,999}} | . )""",
    re.VERBOSE,
)
_IN_DIRECTIVE = re.compile(
    rf"""{_ANYWHERE}
  | (?P<newline> \n ) | (?P<blank> [^\S\n]+ ) | (?P<code> {_NUMBER} | [^\w$] ) | (?P<word> [\w$]+ )
    """,
    re.VERBOSE,
)
_HEADER_NAME = re.compile(r'(?P<literal><[^>\n]*>?|"[^"\n]*"?)')
_WARNING_TEXT = re.compile(r"(?P<code>[^\n]+)")


class Token(NamedTuple):
    """`text` has line splices removed. `start` and `end` are offsets in the original text.

    Each token starts where the previous one ends.
    """

    kind: str
    text: str
    start: int
    end: int


class Reach(IntEnum):
    """Whether the compiler reaches a line, as far as can be told without expanding macros."""

    NEVER = 0
    MAYBE = 1
    ALWAYS = 2


class Directive(NamedTuple):
    keyword: Token
    operands: list[Token]  # Without blanks and comments.
    end: int
    reach: Reach  # Of the lines that follow it.

    @property
    def name(self) -> str:
        return self.keyword.text


def tokenize(text: str) -> Iterator[Token]:
    """Lines must end in LF or CRLF."""
    spliced = _Spliced(text)
    position = start = 0
    line_is_blank = True
    directive: list[str] | None = None  # What the current one has said so far.
    while position < len(spliced.text):
        match = _next_token(spliced.text, position, directive)
        kind, token, position = str(match.lastgroup), match[0], match.end()
        if kind == "raw":
            position = spliced.end_of_raw_string(token, position)

        if kind == "newline":
            directive, line_is_blank = None, True
        elif kind == "hash" and line_is_blank:
            kind, directive = "directive", []
        elif kind not in ("comment", "blank"):
            if directive is not None:
                directive.append(token)
            _, newline, last_line = token.rpartition("\n")
            line_is_blank = (line_is_blank or bool(newline)) and not last_line.strip()

        end = spliced.offset_in_original(position)
        yield Token(kind, token, start, end)
        start = end


def code_of(text: str) -> str:
    """The text with a blank for each comment and literal."""
    hidden = ("comment", "literal", "raw")
    return "".join(" " if token.kind in hidden else token.text for token in tokenize(text))


def directives_in(tokens: list[Token]) -> list[Directive]:
    lines = [(words, end) for words, end in _directive_lines(tokens) if words]
    guard = _include_guard([words for words, _ in lines])
    reaches = [Reach.ALWAYS]  # One more for each open #if.
    directives = []
    for words, end in lines:
        keyword, *operands = words
        is_branch = keyword.text in ("else", "elif", "elifdef", "elifndef")
        if (is_branch or keyword.text == "endif") and len(reaches) > 1:
            reaches.pop()
        if is_branch or keyword.text in ("if", "ifdef", "ifndef"):
            is_off = [operand.text for operand in operands] == ["0"]
            reach = Reach.ALWAYS if words is guard else Reach.NEVER if is_off else Reach.MAYBE
            reaches.append(min(reaches[-1], reach))
        directives.append(Directive(keyword, operands, end, reaches[-1]))
    return directives


def _next_token(text: str, position: int, directive: list[str] | None) -> re.Match[str]:
    match = None
    if directive == ["warning"]:
        match = _WARNING_TEXT.match(text, position)  # Clang sees no comment in it.
    elif directive and _expects_header_name(directive):
        match = _HEADER_NAME.match(text, position)
    match = match or (_IN_CODE if directive is None else _IN_DIRECTIVE).match(text, position)
    assert match, "each pattern takes any character"
    return match


def _expects_header_name(directive: list[str]) -> bool:
    if len(directive) == 1:
        return directive[0] in INCLUDE_DIRECTIVES
    return directive[-1] == "(" and directive[-2] in INCLUDE_TESTS


def _directive_lines(tokens: list[Token]) -> Iterator[tuple[list[Token], int]]:
    words: list[Token] | None = None
    for token in tokens:
        if token.kind == "directive":
            words = []
        elif words is not None and token.kind == "newline":
            yield words, token.start
            words = None
        elif words is not None and token.kind not in ("comment", "blank"):
            words.append(token)
    if words is not None:
        yield words, tokens[-1].end


def _include_guard(lines: list[list[Token]]) -> list[Token] | None:
    """The `#ifndef X` of a file that starts with it and `#define X`, and ends with `#endif`."""
    lines = [words for words in lines if words[0].text != "pragma"]
    if len(lines) < 3 or lines[-1][0].text != "endif":
        return None
    first, second = ([word.text for word in words] for words in lines[:2])
    return lines[0] if first[0] == "ifndef" and second == ["define", *first[1:]] else None


class _Spliced:
    """A text with its continued lines joined, which can map offsets back to the original."""

    def __init__(self, original: str) -> None:
        self._original = original
        self.text = SPLICE.sub("", original)
        # Where each piece between two splices starts, here and in the original.
        self._starts, self._original_starts = [0], [0]
        for splice in SPLICE.finditer(original):
            self._starts.append(self._starts[-1] + splice.start() - self._original_starts[-1])
            self._original_starts.append(splice.end())

    def offset_in_original(self, offset: int) -> int:
        return _translate(offset, self._starts, self._original_starts)

    def end_of_raw_string(self, opening: str, body: int) -> int:
        """A raw string has no splices, so its end is looked for in the original."""
        closing = ")" + opening.partition('"')[2][:-1] + '"'
        found = self._original.find(closing, self.offset_in_original(body))
        if found < 0:
            return len(self.text)
        return _translate(found + len(closing), self._original_starts, self._starts)


def _translate(offset: int, starts: list[int], other_starts: list[int]) -> int:
    piece = bisect_right(starts, offset) - 1
    return other_starts[piece] + offset - starts[piece]
