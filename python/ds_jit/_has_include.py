"""Answers `__has_include` for files on disk, which the compilers cannot see.

A test for a file that exists on disk is rewritten to ask for a header that the compiler always has.
This module does not expand macros, so it refuses a test whose answer could depend on expanding one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ds_jit._header_search import HeaderName, HeaderSearch, Origin
from ds_jit._lexer import INCLUDE_TESTS, Directive, Reach, Token
from ds_jit._source_text import SourceText

_WORD = re.compile(r"[\w$]+")
_ALWAYS_THERE = '"ds_jit/kernel.h"'
_NAME_FROM_MACRO = (
    "__has_include cannot look on disk for a name that comes from a macro; write the name out, or "
    "pass the file with headers="
)
_DEPENDS_ON_USER = (
    "the __has_include in this macro has different answers in the files that may use it; move it "
    "into their conditions"
)


class _Expression(NamedTuple):
    """The condition of an #if or #elif, or the body of a macro."""

    tokens: list[Token]
    words: list[str]
    macro: str | None = None
    parameters: frozenset[str] | None = None  # None unless the macro is function-like.

    def passes_on_parameter(self, call: int) -> bool:
        """Whether the macro has one parameter, and the word at `call` is called with it."""
        if self.parameters is None or len(self.parameters) != 1:
            return False
        return self.words[call + 1 : call + 4] == ["(", *self.parameters, ")"]

    @property
    def is_alias(self) -> bool:
        return self.macro is not None and self.parameters is None and len(self.words) == 1


def answer_has_include(files: list[tuple[SourceText, Origin]], search: HeaderSearch) -> None:
    expressions = [(text, origin, each) for text, origin in files for each in _expressions(text)]
    if any(word in INCLUDE_TESTS for *_, each in expressions for word in each.words):
        answerer = _Answerer([(origin, each) for _, origin, each in expressions], search)
        for text, origin, expression in expressions:
            if not text.fault:
                answerer.answer(text, origin, expression)


class _Answerer:
    def __init__(self, expressions: list[tuple[Origin, _Expression]], search: HeaderSearch) -> None:
        self._search = search
        self._definitions: dict[str, list[_Expression]] = defaultdict(list)
        self._origins_that_test: dict[str, set[Origin]] = defaultdict(set)
        self._all_origins: set[Origin] = set()
        self._words_in_macros: set[str] = set()
        self._harmless_operands: set[tuple[str, Origin, bool]] = set()
        for origin, expression in expressions:
            if expression.macro:
                self._definitions[expression.macro].append(expression)
                self._words_in_macros.update(expression.words)
            else:
                shared = origin._replace(file=None)  # One search serves a folder's files.
                self._all_origins.add(shared)
                for word in expression.words:
                    self._origins_that_test[word].add(shared)
        self._tests = {*INCLUDE_TESTS, *_wrappers([each for _, each in expressions])}

    def answer(self, text: SourceText, origin: Origin, expression: _Expression) -> None:
        # A macro's test looks beside the file that uses the macro.
        if not expression.macro:
            origins = {origin}
        elif expression.macro in self._words_in_macros:
            origins = self._all_origins
        else:
            origins = self._origins_that_test[expression.macro]
        for at, word in enumerate(expression.words):
            is_test = word in self._tests and _is_evaluated(expression, at)
            if is_test and (problem := self._answer_test(text, origins, expression, at)):
                text.refuse(expression.tokens[at].start, problem)
                return

    def _answer_test(
        self, text: SourceText, origins: set[Origin], expression: _Expression, at: int
    ) -> str | None:
        """Returns the problem, if there is one."""
        is_next = expression.words[at] == "__has_include_next"
        operand = _operand(expression.words, at)
        name = HeaderName.parse("".join(operand))
        if _has_parameter(operand, expression.parameters) or not (name or len(operand) == 1):
            sees_disk = self._search.folders or any(each.folder is not None for each in origins)
            return _NAME_FROM_MACRO if origins and sees_disk else None
        if not name:
            is_harmless = all(self._names_no_file(operand[0], each, is_next) for each in origins)
            return None if is_harmless else _NAME_FROM_MACRO

        found = [self._search.find(name, origin, is_next) for origin in origins]
        if any(found) and not all(found):
            return _DEPENDS_ON_USER
        if any(each and (each.is_on_disk or each.path != name.path) for each in found):
            tokens = expression.tokens
            text.replace(tokens[at + 2], tokens[at + 1 + len(operand)], _ALWAYS_THERE)
        elif not any(found) and name.path in self._search.given:
            return None  # Only __has_include_next passes over a given header.
        if is_next:  # The compiler's own headers come after every folder.
            text.replace(expression.tokens[at], expression.tokens[at], "__has_include")
        return None

    def _names_no_file(self, macro: str, origin: Origin, is_next: bool) -> bool:
        """Whether the compiler's own answer is right, whichever definition the macro has."""
        if (macro, origin, is_next) not in self._harmless_operands:
            for definition in self._definitions.get(macro, []):
                name = HeaderName.parse("".join(definition.words))
                if name is None and (self._search.folders or origin.folder is not None):
                    return False
                if (
                    name
                    and (found := self._search.find(name, origin, is_next))
                    and found.is_on_disk
                ):
                    return False
            self._harmless_operands.add((macro, origin, is_next))
        return True


def _expressions(text: SourceText) -> Iterator[_Expression]:
    for directive in text.directives:
        if directive.reach == Reach.NEVER or not directive.operands:
            continue
        if directive.name in ("if", "elif"):
            yield _Expression(directive.operands, [token.text for token in directive.operands])
        elif directive.name == "define":
            yield _macro_body(directive)


def _macro_body(define: Directive) -> _Expression:
    name, *body = define.operands
    words = [token.text for token in body]
    if words[:1] != ["("] or body[0].start != name.end or ")" not in words:
        return _Expression(body, words, name.text)
    end = words.index(")")
    parameters = {"__VA_ARGS__" if word == "." else word for word in words[1:end] if word != ","}
    return _Expression(body[end + 1 :], words[end + 1 :], name.text, frozenset(parameters))


def _wrappers(expressions: list[_Expression]) -> set[str]:
    """The macros that stand for __has_include, such as `#define HAS(x) __has_include(x)`."""
    callers: dict[str, list[str]] = defaultdict(list)
    for each in expressions:
        for at, word in enumerate(each.words):
            if each.macro and (each.is_alias or each.passes_on_parameter(at)):
                callers[word].append(each.macro)
    wrappers, pending = set(), ["__has_include"]
    while pending:
        wrappers.add(wrapper := pending.pop())
        pending += callers.pop(wrapper, [])
    return wrappers


def _is_evaluated(expression: _Expression, at: int) -> bool:
    """False in `defined(__has_include)`, and in a wrapper macro, which is answered where used."""
    before = expression.words[max(at - 2, 0) : at]
    if before[-1:] == ["defined"] or before == ["defined", "("]:
        return False
    is_wrapped = expression.is_alias or expression.passes_on_parameter(at)
    return not is_wrapped or expression.words[at] == "__has_include_next"


def _operand(words: list[str], call: int) -> list[str]:
    """What stands in the parentheses after `call`, or nothing if there are more inside them."""
    if words[call + 1 : call + 2] == ["("]:
        for end in range(call + 2, len(words)):
            if words[end] in ("(", ")"):
                return words[call + 2 : end] if words[end] == ")" else []
    return []


def _has_parameter(operand: list[str], parameters: frozenset[str] | None) -> bool:
    spelling = "".join(operand)
    if not parameters or spelling.startswith('"'):
        return False
    return not parameters.isdisjoint(_WORD.findall(spelling))
