"""The manual's links, commands and variables agree with the code."""

import argparse
import re
import shlex

import pytest

from ds_jit import _cli
from support import CHECKOUT

PAGES = sorted(
    page.relative_to(CHECKOUT).as_posix()
    for pattern in ("*.md", "licenses/*.md", "docs/**/*.md")
    for page in CHECKOUT.glob(pattern)
)
SOURCE_FOLDERS = ("base", "cache", "extension", "jit", "platform", "python", "runtime")
BLOCK = re.compile(r"^```\w*\n(.*?)^```$", re.M | re.S)


def read(path):
    return (CHECKOUT / path).read_text(encoding="utf-8")


def prose_of(page):
    return BLOCK.sub("", read(page))


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def arguments_of(program, page):
    """Yields those of each use of the program, and whether that use is in a sentence."""
    blocks = "\n".join(BLOCK.findall(read(page))).replace("\\\n", " ")
    blocks = re.sub(r"command: \[(.*)\]", lambda yaml: yaml[1].replace(",", ""), blocks)
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]
    start = rf"(?:^|[`$]|&&|RUN|srun|=\S+ ) *{program} +([^\n`&|#]+)"
    for text, is_in_sentence in ((blocks, False), ("\n".join(spans), True)):
        for arguments in re.findall(start, text, re.M):
            yield shlex.split(re.sub(r"[][]|\.\.\.", "", arguments)), is_in_sentence


@pytest.fixture
def parse(monkeypatch):
    """Stops `main` as soon as it has parsed the arguments."""

    class ParsedError(Exception):
        pass

    def parse_and_stop(*arguments, parse_args=argparse.ArgumentParser.parse_args):
        parse_args(*arguments)
        raise ParsedError

    def parse(arguments):
        with pytest.raises(ParsedError):
            _cli.main(arguments)

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    return parse


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_resolves(page):
    without_code = re.sub(r"`[^`]*`", "", prose_of(page))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", without_code):
        name, _, anchor = link.partition("#")
        target = (CHECKOUT / page).parent / name if name else CHECKOUT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_parser_accepts_every_command(parse, capsys):
    uses = [(page, *use) for page in PAGES for use in arguments_of("ds-jit", page)]
    assert len(uses) > 50
    for page, arguments, is_in_sentence in uses:
        try:
            parse(arguments)
        except SystemExit:
            # A sentence may name a command or an option without the value that it takes.
            error = capsys.readouterr().err.splitlines()[-1]
            is_short = re.search("arguments are required|expected (at least )?one argument", error)
            assert is_in_sentence, (page, arguments, error)
            assert is_short, (page, arguments, error)


def test_every_make_target_exists():
    uses = [words for page in PAGES for words, _ in arguments_of("make", page)]
    named = {word for words in uses for word in words if "=" not in word}
    assert "test" in named
    assert named <= set(re.findall(r"^([\w-]+):", read("Makefile"), re.M))


def test_the_page_of_variables_lists_those_that_the_source_reads():
    sources = [
        path
        for folder in SOURCE_FOLDERS
        for path in (CHECKOUT / folder).rglob("*")
        if path.suffix in (".py", ".cpp", ".h")
    ]
    reading = r'(?:setting\(|getenv\(|environ\.get\(|environ\[)\s*"(DS_JIT_\w+)"'
    in_source = {name for path in sources for name in re.findall(reading, read(path))}
    listed = re.findall(r"^\| `(DS_JIT_\w+)`", read("docs/reference/variables.md"), re.M)
    assert sorted(listed) == sorted(in_source)
