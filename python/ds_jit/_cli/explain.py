import argparse
import re
from pathlib import Path
from typing import Any

from ds_jit import Error, _core
from ds_jit._cli.command import Commands, Outcome, add_command
from ds_jit._cli.layers import entries_of, files_in


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "explain", explain)
    parser.add_argument(
        "subject", nargs="?", help="an op, or a key from `list` (default: the newest entry)"
    )
    parser.add_argument("other", nargs="?", help="a key to compare with (default: most similar)")


def explain(options: argparse.Namespace) -> Outcome:
    """Say why an op's kernels would miss the cache here, or how two cache entries differ."""
    if options.subject in _core.op_names() and not options.other:
        return _explain_op(options.subject)

    entries = entries_of(sorted(files_in(None), key=lambda file: file["written"]))
    with_source = [entry for entry in entries if entry["has_source"]]
    if not (with_source or options.subject):
        raise Error("the cache is empty; name an op, or run your program first")
    entry = _with_key(entries, options.subject) if options.subject else with_source[-1]
    other = options.other and _place(_with_key(entries, options.other))
    comparison = _core.compare_entries(_place(entry), other)

    targets = sorted(
        {f"{e['target']} ({e['compiler']})" for e in entries if e["key"] == entry["key"]}
    )
    lines = [f"{entry['key'][:8]} is {entry['name']}, cached for {', '.join(targets)}."]
    if comparison:
        lines.append(f"Compared with {comparison['key'][:8]}:")
        lines += [f"  {phrase}" for phrase in comparison["differences"] or ["no field differs"]]
    else:
        lines.append("No other entry has its kernel or its source.")
    data = {"key": entry["key"], "name": entry["name"], "targets": targets, "against": comparison}
    return Outcome(data, "\n".join(lines))


def _explain_op(op: str) -> Outcome:
    tasks = _core.plan([op], [], [], [], _core.local_gpus() + _core.cpus("native"))[0]
    kernels = [
        {"name": task.name, "target": task.target, "miss": miss}
        for task, miss in zip(tasks, _core.why_cold(tasks, None), strict=True)
    ]
    lines = [
        f"{each['name']} for {each['target']}: "
        + (f"miss. {each['miss']}" if each["miss"] else "hit.")
        for each in kernels
    ]
    text = "\n".join(lines) or f"{op} has no kernel for this machine's devices."
    return Outcome({"op": op, "kernels": kernels}, text)


def _with_key(entries: list[dict[str, Any]], typed: str) -> dict[str, Any]:
    prefix = typed.strip().lower()
    found = {entry["key"]: entry for entry in entries if entry["key"].startswith(prefix)}
    if len(found) == 1 and re.fullmatch("[0-9a-f]+", prefix):
        return found.popitem()[1]
    problem = "matches several keys" if len(found) > 1 else "is not an op or a key"
    raise ValueError(
        f"'{typed}' {problem}; give a key from "
        f"`ds-jit cache list`, or one of {', '.join(_core.op_names())}"
    )


def _place(entry: dict[str, Any]) -> tuple[Path, str]:
    return entry["file"], entry["key"]
