"""The `ds-jit` command. It exits with 0 on success, 1 on failure and 2 on wrong usage."""

import argparse
import contextlib
import io
import json
import sys
from collections.abc import Sequence

import ds_jit
from ds_jit._cli import cache, check, enable, install, prewarm, report, run
from ds_jit._cli.command import Outcome
from ds_jit._cli.display import Display

_DESCRIPTION = "DeepSpeed's native ops with no compiler or CUDA toolkit."
_COMMAND_MODULES = (report, check, prewarm, cache, enable, install, run)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ds-jit", description=_DESCRIPTION)
    parser.add_argument("--version", action="version", version=f"ds-jit {ds_jit.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMAND_MODULES:
        module.add_commands(commands)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A path may not fit the output's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parser.parse_args(arguments)
    options.display = Display(None if options.json else sys.stdout)

    try:
        with contextlib.redirect_stdout(sys.stderr):  # DeepSpeed prints as it is imported.
            outcome: Outcome = options.run(options)
    except (ValueError, ds_jit.Error, OSError) as error:
        print(f"ds-jit: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 1
    except KeyboardInterrupt:
        print("ds-jit: interrupted", file=sys.stderr)
        return 1
    if options.json:
        print(json.dumps(outcome.data, indent=2, default=str))
    options.display.line(outcome.text)
    return 0 if outcome.ok else 1
