"""`ds-jit prewarm --check`: which of the planned kernels the caches lack."""

import textwrap
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from ds_jit import Error, _core, _machine
from ds_jit._cli.command import Outcome, counted
from ds_jit._cli.layers import entries_of
from ds_jit._terminal import progress

_Missing = dict[str, str]
_UNBROKEN = "\N{NO-BREAK SPACE}"


def read_only_packs() -> list[dict[str, Any]]:
    layers = _core.settings()["read_only"]
    return [file for layer in layers for file in _core.cache_files(layer) if file["pack"]]


def is_gpu(target: str) -> bool:
    return not target.startswith("x86-64")


def to_run_from(packs: list[dict[str, Any]], tasks: list[_core.Task]) -> list[_core.Task]:
    """Of a plan from these packs, what this release needs to run the kernels that they hold.

    The plan also has each kernel for the other kind of device, which the job may never use.
    """
    held = {(entry["name"], is_gpu(entry["target"])) for entry in entries_of(packs)}
    forgot_gpus = not any(on_gpu for _, on_gpu in held)
    return [
        task
        for task in tasks
        if not task.is_obsolete
        and ((task.name, is_gpu(task.target)) in held or (forgot_gpus and is_gpu(task.target)))
    ]


def without_migrations(tasks: list[_core.Task], pack: Path | None) -> list[_core.Task]:
    """The pack may be meant for the release that stored those kernels, so they only warn."""
    if unmigrated := len(_missing([task for task in tasks if task.is_migration], pack)):
        _core.log_warning(
            f"--from has kernels of another ds_jit release, and this release would compile "
            f"{counted(unmigrated, 'kernel')} in their place; prewarm without --check to add them"
        )
    return [task for task in tasks if not task.is_migration]


def check(tasks: list[_core.Task], unread: list[str], pack: Path | None) -> Outcome:
    return _outcome(tasks, _missing(tasks, pack), unread)


def check_node(tasks: list[_core.Task], unread: list[str], packs: list[Path]) -> Outcome:
    """For a plan from the packs in use."""
    missing = _missing(tasks, None)
    outcome = _outcome(tasks, missing, unread)
    names = [str(pack.absolute()) for pack in packs]
    outcome.text += f" They are those of {', '.join(names)}; --ops or --from chooses others."
    if missing:
        targets = list(dict.fromkeys(each["target"] for each in missing))
        gpus = ",".join(filter(is_gpu, targets)) or "none"
        cpus = ",".join(each for each in targets if not is_gpu(each)) or "none"
        sources = " ".join(map(_machine.quoted, names))
        command = _machine.prewarm_command(f"--from {sources} --arch {gpus} --cpu {cpus}")
        outcome.text += f"\nAdd the missing ones with `{command}`."
    return outcome


def _outcome(tasks: list[_core.Task], missing: list[_Missing], unread: list[str]) -> Outcome:
    lines = [line for group in _grouped(missing) for line in _describe(group)]
    lines += [f"not checked: {problem}" for problem in unread]
    lines.append(f"{len(tasks) - len(missing)} of {counted(len(tasks), 'kernel')} are ready.")
    ok = not (missing or unread)
    data = {"ok": ok, "kernels": len(tasks), "missing": missing, "unread": unread}
    return Outcome(data, "\n".join(lines), ok)


def _missing(tasks: list[_core.Task], pack: Path | None) -> list[_Missing]:
    if pack and not pack.exists():
        raise Error(f"{pack} does not exist; run `ds-jit prewarm` without --check")
    with progress.pauses_unexplained():  # Looking may take long, but it is no compile.
        reasons = _core.why_cold(tasks, pack)
    return [
        {"name": task.name, "target": task.target, "reason": reason}
        for task, reason in zip(tasks, reasons, strict=True)
        if reason
    ]


def _grouped(missing: list[_Missing]) -> list[list[_Missing]]:
    """By target and cause. A comparison with another entry is a cause of each kernel's own."""
    groups = defaultdict(list)
    for each in missing:
        is_comparison = each["reason"].startswith("Compared with")
        groups[each["target"], "" if is_comparison else each["reason"]].append(each)
    return list(groups.values())


def _describe(group: list[_Missing]) -> list[str]:
    first = group[0]
    if len(group) == 1:
        return ["missing: {name} for {target}. {reason}".format_map(first)]
    heading = f"missing: {len(group)} kernels for {first['target']}."
    if any(each["reason"] != first["reason"] for each in group):
        heading += f" One is {first['name']}."
    files = Counter(each["name"].partition(": ")[0] for each in group)
    listed = ", ".join(f"{file}{_UNBROKEN}({count})" for file, count in files.items())
    wrapped = textwrap.wrap(listed, 96, break_on_hyphens=False)
    return [f"{heading} {first['reason']}", *(f"  {x.replace(_UNBROKEN, ' ')}" for x in wrapped)]
