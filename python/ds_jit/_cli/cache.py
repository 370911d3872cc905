import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ds_jit import Error, _core
from ds_jit._cli import explain
from ds_jit._cli.command import (
    Commands,
    Outcome,
    add_command,
    counted,
    readable_size,
    user_path,
)
from ds_jit._cli.layers import describe_pack, entries_of, files_in, writable_directory
from ds_jit._terminal.table import table


def add_commands(commands: Commands) -> None:
    group = commands.add_parser("cache", help="Inspect and maintain a cache.")
    actions = group.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, run: Callable[[argparse.Namespace], Outcome], where: str) -> Any:
        parser = add_command(actions, name, run)
        parser.add_argument("path", nargs="?", type=user_path, help=where)
        return parser

    any_layer = "a cache directory or pack (default: every one in use)"
    directory = "a cache directory (default: the writable one)"
    add("list", list_entries, any_layer)
    add("verify", verify, any_layer)
    explain.add_commands(actions)
    add("prune", prune, directory).add_argument(
        "--max-size", metavar="SIZE", help="such as 500M (default: DS_JIT_CACHE_MAX_SIZE)"
    )
    add("clear", clear, directory).add_argument("--keep-packs", action="store_true")
    add("pack", pack, directory).add_argument(
        "-o", "--output", type=user_path, metavar="FILE", help="copy the whole cache to this pack"
    )


def list_entries(options: argparse.Namespace) -> Outcome:
    """List the cached kernels."""
    files = files_in(options.path)
    entries, problems = entries_of(files), _problems(files)
    entries.sort(key=lambda entry: (entry["name"], entry["key"], entry["target"]))
    rows = [
        (
            entry["key"][:8],
            entry["target"],
            entry["compiler"],
            readable_size(entry["bytes"]),
            entry["file"].name if entry["pack"] else "-",
            entry["name"],
        )
        for entry in entries
    ]
    heading = ("KEY", "TARGET", "COMPILER", "SIZE", "PACK", "KERNEL")
    lines = [table([heading, *rows])] if rows else []
    lines += [*map(_describe, problems), _totals(files)]
    size = sum(file["bytes"] for file in files)
    data = {"entries": entries, "bytes": size, "problems": problems}
    return Outcome(data, "\n".join(lines))


def verify(options: argparse.Namespace) -> Outcome:
    """Check every entry against its checksum. Changes nothing."""
    files = files_in(options.path)
    problems = _problems(files)
    lines = [*map(_describe, problems), f"{_totals(files)} {counted(len(problems), 'problem')}."]
    entries = sum(len(file["entries"]) for file in files)
    data = {"ok": not problems, "entries": entries, "problems": problems}
    return Outcome(data, "\n".join(lines), ok=not problems)


def prune(options: argparse.Namespace) -> Outcome:
    """Remove damaged entries, and evict the least recently used down to a size. Keeps packs."""
    size = _core.settings()["max_size"]
    if options.max_size is not None:
        size = _core.parse_size(options.max_size, "--max-size")
    directory = writable_directory(options.path)
    return _removed(_core.prune(directory, size), directory)


def clear(options: argparse.Namespace) -> Outcome:
    """Remove every entry and pack from a cache directory."""
    directory = writable_directory(options.path)
    return _removed(_core.clear(directory, options.keep_packs), directory)


def pack(options: argparse.Namespace) -> Outcome:
    """Merge a directory's single-entry files into one pack file, which is never evicted."""
    directory = writable_directory(options.path)
    written = _core.pack(directory, options.output)
    if not written["path"]:
        if options.output:
            raise Error(f"{directory} holds no entries; run your program or `ds-jit prewarm` first")
        return Outcome(written, f"{directory} holds no single-entry files.")
    return Outcome(written, describe_pack(written))


def _problems(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {"file": file["path"], "problem": file["problem"], "remedy": _remedy(file)}
        for file in files
        if file["problem"]
    ]


def _remedy(file: dict[str, Any]) -> str:
    if file["foreign"]:
        return "ds_jit leaves it alone"
    return "replace it" if file["pack"] else "`ds-jit cache prune` removes it"


def _describe(problem: dict[str, Any]) -> str:
    return "{file}: {problem}; {remedy}.".format_map(problem)


def _totals(files: list[dict[str, Any]]) -> str:
    entries = counted(sum(len(file["entries"]) for file in files), "entry")
    size = readable_size(sum(file["bytes"] for file in files))
    return f"{entries} in {counted(len(files), 'file')}, {size}."


def _removed(removed: dict[str, int], directory: Path) -> Outcome:
    files, size = counted(removed["files"], "file"), readable_size(removed["bytes"])
    text = f"Removed {files}, {size}, from {directory}."
    if removed["refused"]:
        text += f" Could not remove {counted(removed['refused'], 'file')}; run this as their owner."
    return Outcome(removed, text, ok=not removed["refused"])
