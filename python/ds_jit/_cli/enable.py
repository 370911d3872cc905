import argparse
import contextlib
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ds_jit import Error, _hook
from ds_jit._cli.command import Commands, Outcome, add_command

HOOK_FILE = Path(sysconfig.get_path("purelib"), "ds_jit_enabled.pth")

_FILE_IS_UNREAD = 3
_PROBE = f"""
import importlib.util, sys
importlib.util.find_spec("deepspeed")
if "ds_jit" not in sys.modules:
    finders = [type(finder).__name__ for finder in sys.meta_path]
    sys.exit("it is not on the path" if "ImportDsJitFirst" in finders else {_FILE_IS_UNREAD})
"""


def add_commands(commands: Commands) -> None:
    add_command(commands, "enable", enable)
    add_command(commands, "disable", disable)


def enable(_: argparse.Namespace) -> Outcome:
    """Turn the hook on in every process of this environment, with no `import ds_jit`."""
    alternative = "or put `import ds_jit` in your script"
    try:
        with _restored_on_failure(HOOK_FILE):
            HOOK_FILE.write_text(hook_text(), encoding="ascii")
            if reason := why_new_processes_lack_the_hook():
                raise Error(f"cannot enable the hook: {reason}, {alternative}")
    except OSError as error:
        raise _refusal(error, alternative) from None
    unless = ", once DS_JIT_DISABLE is unset" if _hook.is_disabled() else ""
    return _outcome(f"The hook is on in every process of this environment{unless} ({HOOK_FILE}).")


def disable(_: argparse.Namespace) -> Outcome:
    """Undo `enable`."""
    try:
        if HOOK_FILE.exists():
            HOOK_FILE.unlink()
    except OSError as error:
        raise _refusal(error, "or set DS_JIT_DISABLE=1") from None
    return _outcome("The hook is on only after `import ds_jit`.")


def hook_text() -> str:
    source = Path(_hook.__file__).with_name("startup.py").read_text(encoding="utf-8")
    heading = "# Written by `ds-jit enable`. `ds-jit disable` removes it."
    return f"{heading}\nimport sys; exec({source!a}, {{}})\n"


def why_new_processes_lack_the_hook() -> str | None:
    """Starts one to find out. The reason ends with its remedy."""
    with tempfile.TemporaryDirectory() as folder:
        child = subprocess.run(
            [sys.executable, "-c", _PROBE],
            cwd=folder,  # Otherwise it could import ds_jit from the user's working directory.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    if child.returncode == 0:
        return None
    if child.returncode != _FILE_IS_UNREAD:
        cause = child.stderr.strip().partition("\n")[0] or f"it ends with {child.returncode}"
        return f"a new process cannot import ds_jit ({cause}); install ds-jit in this environment"
    unread = f"this Python does not read the .pth files in {HOOK_FILE.parent}"
    if path_files := sorted(Path(sys.executable).parent.glob("*._pth")):
        names = " and ".join(map(str, path_files))
        return f"{unread}; add the line `import site` to {names} and try again"
    return f"{unread}; use a virtual environment"


@contextlib.contextmanager
def _restored_on_failure(path: Path) -> Iterator[None]:
    before = path.read_bytes() if path.exists() else None
    try:
        yield
    except BaseException:
        with contextlib.suppress(OSError):  # What cannot be written has not changed.
            if before is None:
                path.unlink()
            else:
                path.write_bytes(before)
        raise


def _outcome(text: str) -> Outcome:
    return Outcome({"enabled": HOOK_FILE.exists(), "path": HOOK_FILE}, text)


def _refusal(error: OSError, alternative: str) -> Error:
    return Error(
        f"cannot change {HOOK_FILE}: {error.strerror}; run this as the environment's owner, "
        + alternative
    )
