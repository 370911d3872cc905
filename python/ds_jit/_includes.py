"""Gathers the files that a source includes, so that they enter the key and the cache.

No compiler reads the user's disk. Each file that is found becomes a header in memory, and the line
that includes it is rewritten to name that header.
"""

import itertools
import os
import re

from ds_jit import _core
from ds_jit._computed_includes import refuse_computed_includes
from ds_jit._has_include import answer_has_include
from ds_jit._header_search import Found, HeaderName, HeaderSearch, Origin, given_header
from ds_jit._lexer import INCLUDE_DIRECTIVES, Directive, Reach
from ds_jit._source_text import SourceText, read_source

_FOLDER_OPTION = re.compile(r"(-I|-isystem|--include-path)[= ]?(.*)")
_FILE_OPTION = re.compile(r"-include\b|--pre-include\b")
_OTHER_FOLDER_OPTION = re.compile(r"-iquote|-idirafter")
_MACRO_OPTION = re.compile(r"(?:-D|--define-macro)[= ]?([^=]+)=(.*)")


def split_options(options: list[str]) -> tuple[list[str], list[str]]:
    """The folders that -I names, in the order of search, and the other options."""
    folders: list[str] = []
    system_folders: list[str] = []
    others = []
    words = iter(options)
    for option in words:
        if _FILE_OPTION.match(option):
            raise ValueError(f"options: {option} is not supported; use #include in the source")
        if _OTHER_FOLDER_OPTION.match(option):
            raise ValueError(f"options: {option} is not supported; use -I")
        if match := _FOLDER_OPTION.fullmatch(option):
            folder = os.path.expanduser(match[2] or next(words, ""))
            if not os.path.isdir(folder):
                raise ValueError(f"options: there is no folder {folder!r}; correct the -I")
            (system_folders if match[1] == "-isystem" else folders).append(folder)
        else:
            others.append(option)
    distinct: dict[str, str] = {}
    for folder in folders + system_folders:
        distinct.setdefault(os.path.realpath(folder), folder)
    return list(distinct.values()), others


def macros_in(options: list[str]) -> list[tuple[str, str]]:
    """The names and values that -D gives."""
    return [(match[1], match[2]) for match in map(_MACRO_OPTION.fullmatch, options) if match]


class _File:
    def __init__(self, path: str, shown: str, origin: Origin, text: str = "") -> None:
        self.path = path  # For our own errors.
        self.shown = shown  # For the compiler's. It enters the key, so it is relative.
        self.origin = origin
        self.text = SourceText(text)
        self.always_includes: list[tuple[_File, Directive]] = []

    def read(self) -> int:
        try:
            text = read_source(self.path)
        except OSError as error:
            self.text.refuse(0, f"the file cannot be read ({error.strerror}); make it readable")
            return 0
        self.text = SourceText(text)
        return len(text)

    def as_header(self) -> str:
        shown = self.shown.replace("\\", "/").replace('"', '\\"')
        if fault := self.text.fault:  # Only the compiler knows whether it is really included.
            return f'#line {fault.line} "{shown}"\n#error {fault.problem}\n'
        is_on_disk = self.origin.folder is not None
        return (f'#line 1 "{shown}"\n' if is_on_disk else "") + self.text.edited()


class Includes:
    """Collects a program's headers, and rewrites its #include lines to refer to them.

    The attributes `source` and `headers` hold the rewritten texts, and `headers` also has the files
    that were found on disk. `path` names the source in errors, and `beside` is its folder if it
    came from a file.
    """

    def __init__(
        self,
        source: str,
        *,
        path: str,
        beside: str | None,
        headers: dict[str, str],
        folders: list[str],
        macros: list[tuple[str, str]],
    ) -> None:
        self._search = HeaderSearch(headers, beside, folders)
        self._headers = {
            name: _File(f"headers[{name!r}]", name, given_header(name).origin, text)
            for name, text in headers.items()
        }
        # A number says nothing of the machine.
        numbered = (f"included/{number}.h" for number in itertools.count())
        self._unused_names = (name for name in numbered if name not in headers)
        self._names: dict[str, str] = {}  # By real path.
        self._unread: list[_File] = []

        main = _File(path, "", Origin(folder=beside), source)
        given = list(self._headers.values())
        for file in [main, *given]:
            self._follow_includes(file)
        size = len(source)
        while self._unread and size <= _core.MAX_SOURCE_BYTES:
            file = self._unread.pop()
            size += file.read()
            self._follow_includes(file)

        definitions = [(name, SourceText(f"#define {name} {value}")) for name, value in macros]
        texts = [(file.text, file.origin) for file in [main, *self._headers.values()]]
        texts += [(text, Origin()) for _, text in definitions]
        answer_has_include(texts, self._search)
        refuse_computed_includes(texts, self._search)
        for name, definition in definitions:
            _check_definition(name, definition)
        _refuse_faults(main, given)

        self.source = main.text.edited()
        self.headers = {name: file.as_header() for name, file in self._headers.items()}

    def _follow_includes(self, file: _File) -> None:
        for directive in [] if file.text.fault else file.text.directives:
            is_include = directive.name in INCLUDE_DIRECTIVES and directive.operands
            if is_include and (name := HeaderName.parse(directive.operands[0].text)):
                self._follow(file, directive, name)

    def _follow(self, file: _File, directive: Directive, name: HeaderName) -> None:
        is_next = directive.name == "include_next"
        found = self._search.find(name, file.origin, is_next)
        if is_next and (found or name.path not in self._search.given):
            file.text.replace(directive.keyword, directive.keyword, "include")
        if not found:
            return
        header = self._header_for(found, file, name) if found.is_on_disk else found.path
        if header != name.path:
            file.text.replace(directive.operands[0], directive.operands[0], f"<{header}>")
        if directive.reach == Reach.ALWAYS:
            file.always_includes.append((self._headers[header], directive))

    def _header_for(self, found: Found, includer: _File, name: HeaderName) -> str:
        real = os.path.realpath(found.path)
        if real not in self._names:
            folder = includer.origin.folder
            path = name.path.replace("\\", "/")
            is_beside = folder is not None and found.path == os.path.join(folder, path)
            shown_folder = os.path.dirname(includer.shown) if name.is_quoted and is_beside else ""
            shown = os.path.normpath(os.path.join(shown_folder, name.path))
            self._names[real] = next(self._unused_names)
            self._headers[self._names[real]] = _File(found.path, shown, found.origin)
            self._unread.append(self._headers[self._names[real]])
        return self._names[real]


def _check_definition(name: str, definition: SourceText) -> None:
    """Refuses a macro from `defines` or -D that needs rewriting, since it is passed unchanged."""
    if definition.fault:
        raise ValueError(f"the value of {name}: {definition.fault.problem}")
    if definition.has_replacements:
        raise ValueError(
            f"the value of {name}: its __has_include cannot look on disk; define it in the source"
        )


def _refuse_faults(main: _File, given: list[_File]) -> None:
    """Raises for a fault in the caller's texts, or in a file that is certain to be included."""
    for file in [main, *given]:
        if fault := file.text.fault:
            raise ValueError(f"{file.path}:{fault.line}: {fault.problem}")
    seen, pending = {main}, [main]
    while pending:
        includer = pending.pop()
        for file, directive in includer.always_includes:
            if fault := file.text.fault:
                place = f"{includer.path}:{includer.text.line_at(directive.keyword.start)}"
                raise ValueError(f"{file.path}:{fault.line}, included at {place}: {fault.problem}")
            if file not in seen:
                seen.add(file)
                pending.append(file)
