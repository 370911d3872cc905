"""Reads a source file, and checks it for text that a compiler could misread.

Most texts pass without being split into comments and code. The patterns are compiled only if they
are needed, since that takes milliseconds, and none backtracks after a long match.
"""

import itertools
import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from ds_jit import _core

SPLICE = r"\\(?P<blanks>[ \t\f\v]*)\r?\n"

# A mask is a text in which these stand for each character of a comment or a literal.
_LINE_COMMENT, _BLOCK_COMMENT, _RAW, _LITERAL = "\1\2\3\4"
_HIDDEN = r"""(?x)
    ( //(?:\\[ \t\f\v]*\r?\n|[^\n])* )
  | ( /\*(?s:.*?)(?:\*/|\Z) )
  | ( (?<![\w$])(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z) )
  | ( "(?:[^"\\\n]+|\\\r?(?s:.))*"? | '(?:[^'\\\n]+|\\\r?(?s:.))*'? )
  | \b[0-9](?:'?\w+|\.)*"""  # A number's apostrophes separate digits.
_DIRECTIVE = r"(?m)^[ \t\f\v\x02]*(?:#|%:)[ \t\f\v\x02]*(\w+)[ \t\f\v\x02]*((?:\\\r?\n|.)*)"

# No real text has a C1 control, which is what some Shift JIS pairs give when read as UTF-8.
_SIGN_OF_A_CODE_PAGE = r"[\ud800-\udfff]|[\x80-\x9f]\\"
# In Shift JIS, GBK and Big5, the second byte of a letter can be that of a backslash.
_UNCERTAIN_CHARACTERS = rf"[\ud800-\udfff]+|[^\x00-\x7f](?!{SPLICE})\\"


class Fault(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem  # The problem includes its remedy.


class Reach(IntEnum):
    """Whether the compiler reaches a line, as far as can be told without expanding macros."""

    NEVER = 0
    MAYBE = 1
    ALWAYS = 2


class Include(NamedTuple):
    name: str  # With its quotes or angle brackets.
    start: int  # Of the name.
    reach: Reach


def read_source(path: str | os.PathLike[str], max_bytes: int = _core.MAX_SOURCE_BYTES) -> str:
    """Bytes that are not UTF-8 become surrogates, which SourceText refuses if they are in code."""
    with open(os.fspath(path), encoding="utf-8-sig", errors="surrogateescape") as file:
        # Enough to be refused. In one read, even a small file would allocate all of that.
        pieces = iter(lambda: file.read(2**16), "")
        return "".join(itertools.islice(pieces, max_bytes // 2**16 + 1))


def code_of(text: str) -> str:
    """The text with blanks for its comments and literals."""
    return re.sub("[\1-\4]+", " ", SourceText(re.sub(SPLICE, "", text)).mask)


class SourceText:
    def __init__(self, text: str) -> None:
        # A lone CR ends a line for Clang, and not for NVRTC.
        self.text = re.sub(r"\r(?!\n)", "\n", text) if "\r" in text else text

    def vetted(self) -> str:
        """The text in a form that every compiler reads alike. Raises Fault if there is none."""
        text = self.text
        if "\0" in text:
            problem = "there is a NUL character, as in UTF-16; save it as UTF-8"
            raise Fault(self.line_at(text.index("\0")), problem)
        in_code_page = not text.isascii() and re.search(_SIGN_OF_A_CODE_PAGE, text) is not None
        if "\\" in text and (in_code_page or re.search(r"\\[ \t\f\v]+\r?\n", text)):
            text = re.sub(SPLICE, lambda splice: self._vetted_splice(splice, in_code_page), text)
        if in_code_page:
            self._check_characters()
            text = re.sub("[\udc80-\udcff]+", _replacement_for, text)
            text = text.encode(errors="replace").decode()
        # NVRTC wants a line for the last backslash to join.
        ends_joined = text.removesuffix("\n").rstrip(" \t\f\v\r").endswith("\\")
        return text + "\n\n" if ends_joined else text

    def includes(self) -> Iterator[Include]:
        name = re.compile(r'"[^"\n]+"|<[^>\n]+>')
        for line, reach in self._directives:
            if line[1] in ("include", "import") and (found := name.match(self.text, line.start(2))):
                yield Include(found[0], found.start(), reach)

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    @cached_property
    def mask(self) -> str:
        marks = {1: _LINE_COMMENT, 2: _BLOCK_COMMENT, 3: _RAW, 5: _LITERAL}
        return re.sub(
            _HIDDEN,
            lambda it: marks[it.lastindex] * len(it[0]) if it.lastindex else it[0],
            self.text,
        )

    @cached_property
    def _directives(self) -> list[tuple[re.Match[str], Reach]]:
        """Each with the reach of the lines that follow it."""
        lines = list(re.finditer(_DIRECTIVE, self.mask))
        words = [[line[1], *re.findall(r"[^\s\x01\x02]+", line[2])] for line in lines]
        guard = _include_guard([each for each in words if each[0] != "pragma"])
        reaches, directives = [Reach.ALWAYS], []  # One more reach for each open #if.
        for line, said in zip(lines, words, strict=True):
            if line[1].startswith(("el", "endif")) and len(reaches) > 1:
                reaches.pop()
            if line[1].startswith(("el", "if")):
                reach = Reach.NEVER if said[1:] == ["0"] else Reach.MAYBE
                reaches.append(min(reaches[-1], Reach.ALWAYS if said is guard else reach))
            directives.append((line, reaches[-1]))
        return directives

    def _is_unused(self, offset: int, *, in_prose: bool = False) -> bool:
        count = bisect_right(self._directives, offset, key=lambda each: each[0].start())
        if count == 0:
            return False
        line, reach = self._directives[count - 1]
        is_prose = line[1] in ("error", "warning", "pragma") and offset < line.end()
        return reach == Reach.NEVER or (in_prose and is_prose)

    def _vetted_splice(self, splice: re.Match[str], in_code_page: bool) -> str:
        at = splice.start()
        kind, may_close_comment = self.mask[at], self.text.endswith(("*", "*/"), 0, at)
        if kind == _RAW or (kind == _BLOCK_COMMENT and not may_close_comment):
            return splice[0]
        joins_code = not re.compile(r"[ \t\f\v]*(?://|\r?\n|\Z)").match(self.text, splice.end())
        if joins_code and in_code_page and not self.text[at - 1 : at].isascii():
            raise Fault(
                self.line_at(at),
                "the text is not UTF-8, and this line ends in a byte that is either part of a "
                "letter or a backslash that joins the next line to it; save it as UTF-8",
            )
        # Clang joins lines in spite of blanks after the backslash, and NVRTC does not.
        if kind != _LINE_COMMENT:
            return "\\" + self.text[splice.end("blanks") : splice.end()]
        if splice["blanks"] and joins_code and not self._is_unused(at):
            raise Fault(
                self.line_at(at),
                "this comment ends in a backslash and blanks, so it hides the next line from "
                "some compilers only; remove the backslash, or else the blanks",
            )
        return splice[0]

    def _check_characters(self) -> None:
        for found in re.finditer(_UNCERTAIN_CHARACTERS, self.text):
            at = found.start()
            is_in_comment = self.mask[at] in (_LINE_COMMENT, _BLOCK_COMMENT)
            if not is_in_comment and not self._is_unused(at, in_prose=True):
                problem = "text outside a comment is not UTF-8; save it as UTF-8"
                raise Fault(self.line_at(at), problem)


def _include_guard(lines: list[list[str]]) -> list[str] | None:
    """The `#ifndef X` of a file that starts with it and `#define X`, and ends with `#endif`."""
    is_guard = len(lines) > 2 and lines[0][0] == "ifndef" and lines[-1][0] == "endif"
    return lines[0] if is_guard and lines[1] == ["define", *lines[0][1:]] else None


def _replacement_for(undecoded: re.Match[str]) -> str:
    return undecoded[0].encode(errors="surrogateescape").decode(errors="replace")
