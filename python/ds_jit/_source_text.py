"""Reads a source file, checks it for text that a compiler could misread, and applies edits."""

import itertools
import os
import re
from bisect import bisect_right
from typing import NamedTuple

from ds_jit import _core
from ds_jit._lexer import SPLICE, Directive, Reach, Token, directives_in, tokenize

_LONE_CR = re.compile(r"\r(?!\n)")
_UNDECODED_BYTES = re.compile("[\udc80-\udcff]+")
# No real text has a C1 control, which is what some Shift JIS pairs give when read as UTF-8.
_SIGN_OF_A_CODE_PAGE = re.compile(r"[\ud800-\udfff]|[\x80-\x9f]\\")
# In Shift JIS, GBK and Big5, the second byte of a letter can be that of a backslash.
_UNCERTAIN_CHARACTERS = re.compile(rf"[\ud800-\udfff]+|[^\x00-\x7f](?!{SPLICE.pattern})\\")
_LINE_WITHOUT_CODE = re.compile(r"[ \t\f\v]*(?://|\r?\n|\Z)")
_PROSE_DIRECTIVES = ("error", "warning", "pragma")


class Fault(NamedTuple):
    line: int
    problem: str  # The cause and the remedy.


def read_source(path: str | os.PathLike[str]) -> str:
    """Bytes that are not UTF-8 become surrogates, which SourceText refuses if they are in code."""
    with open(os.fspath(path), encoding="utf-8-sig", errors="surrogateescape") as file:
        # Enough to be refused. In one read, even a small file would allocate all of that.
        pieces = iter(lambda: file.read(2**16), "")
        return "".join(itertools.islice(pieces, _core.MAX_SOURCE_BYTES // 2**16 + 1))


class SourceText:
    """A file's text. `fault` is the first problem found that makes it unsafe to compile."""

    def __init__(self, text: str) -> None:
        self._text = _LONE_CR.sub("\n", text)  # It ends a line for Clang, and not for NVRTC.
        self._edits: list[tuple[int, int, str]] = []
        self.has_replacements = False
        self.fault: Fault | None = None
        if "\0" in text:
            self.refuse(
                text.index("\0"), "there is a NUL character, as in UTF-16; save it as UTF-8"
            )
        is_refused = self.fault or len(text) > _core.MAX_SOURCE_BYTES
        self._tokens = [] if is_refused else list(tokenize(self._text))
        self.directives = directives_in(self._tokens)
        if self._text.removesuffix("\n").rstrip(" \t\f\v\r").endswith("\\"):
            # NVRTC wants a line for the last backslash to join.
            self._edits.append((len(self._text), len(self._text), "\n\n"))
        if self._tokens:
            in_code_page = _SIGN_OF_A_CODE_PAGE.search(text) is not None
            self._check_splices(in_code_page)
            if in_code_page:
                self._check_characters()

    def line_at(self, offset: int) -> int:
        return self._text.count("\n", 0, offset) + 1

    def refuse(self, offset: int, problem: str) -> None:
        self.fault = self.fault or Fault(self.line_at(offset), problem)

    def replace(self, first: Token, last: Token, text: str) -> None:
        """Replaces these tokens of a directive. The lines that follow keep their numbers."""
        splices = "\\\n" * self._text.count("\n", first.start, last.end)
        self._edits.append((first.start, last.end, text + splices))
        self.has_replacements = True

    def edited(self) -> str:
        pieces, position = [], 0
        for start, end, text in sorted(self._edits):
            if start >= position:  # Otherwise it was part of the previous edit.
                pieces += [self._text[position:start], text]
                position = end
        return _UNDECODED_BYTES.sub(_replacement_for, "".join(pieces) + self._text[position:])

    def _check_splices(self, in_code_page: bool) -> None:
        for splice in SPLICE.finditer(self._text):
            at = splice.start()
            token, before = self._token_at(at), self._text[at - 1 : at]
            in_comment = token.kind == "comment" and at >= token.start + 2
            in_block_comment = in_comment and token.text.startswith("/*")
            may_close_comment = self._text.endswith(("*", "*/"), 0, at)
            if token.kind == "raw" or (in_block_comment and not may_close_comment):
                continue
            joins_code = not _LINE_WITHOUT_CODE.match(self._text, splice.end())
            if joins_code and in_code_page and not before.isascii():
                self.refuse(
                    at,
                    "the text is not UTF-8, and this line ends in a byte that is either part of a "
                    "letter or a backslash that joins the next line to it; save it as UTF-8",
                )
            # Clang joins lines in spite of blanks after the backslash, and NVRTC does not.
            elif splice["blanks"] and (in_block_comment or not in_comment):
                self._edits.append((*splice.span("blanks"), ""))
            elif splice["blanks"] and joins_code and self._reach_at(at) != Reach.NEVER:
                self.refuse(
                    at,
                    "this comment ends in a backslash and blanks, so it hides the next line from "
                    "some compilers only; remove the backslash, or else the blanks",
                )

    def _check_characters(self) -> None:
        for found in _UNCERTAIN_CHARACTERS.finditer(self._text):
            at = found.start()
            directive = self._directive_before(at)
            is_prose = directive and directive.name in _PROSE_DIRECTIVES and at < directive.end
            is_unused = self._token_at(at).kind == "comment" or self._reach_at(at) == Reach.NEVER
            if not is_prose and not is_unused:
                self.refuse(at, "text outside a comment is not UTF-8; save it as UTF-8")
                return

    def _token_at(self, offset: int) -> Token:
        return self._tokens[bisect_right(self._tokens, offset, key=lambda each: each.start) - 1]

    def _directive_before(self, offset: int) -> Directive | None:
        count = bisect_right(self.directives, offset, key=lambda each: each.keyword.start)
        return self.directives[count - 1] if count else None

    def _reach_at(self, offset: int) -> Reach:
        directive = self._directive_before(offset)
        return directive.reach if directive else Reach.ALWAYS


def _replacement_for(undecoded: re.Match[str]) -> str:
    return undecoded[0].encode(errors="surrogateescape").decode(errors="replace")
