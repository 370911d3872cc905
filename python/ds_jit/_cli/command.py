"""What every command has in common."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


@dataclass
class Outcome:
    data: object  # What --json prints.
    text: str  # It follows the lines that the command has given to `options.display`.
    ok: bool = True


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], Outcome]
) -> argparse.ArgumentParser:
    """Adds a command that calls `run`. The docstring of `run` becomes the command's help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)
    return parser


def user_path(text: str) -> Path:
    """Expands a tilde, which shells leave alone in `--output=~/kernels.db`."""
    return Path(text).expanduser()


def counted(number: int, noun: str) -> str:
    plural = noun.removesuffix("y") + "ies" if noun.endswith("y") else noun + "s"
    return f"{number} {noun if number == 1 else plural}"


def readable_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} TiB"
