import argparse
import sysconfig
from pathlib import Path

from ds_jit import Error, deepspeed
from ds_jit._cli.command import Commands, Outcome, add_command

HOOK_FILE = Path(sysconfig.get_path("purelib"), "ds_jit_enabled.pth")


def add_commands(commands: Commands) -> None:
    add_command(commands, "enable", enable)
    add_command(commands, "disable", disable)


def enable(_: argparse.Namespace) -> Outcome:
    """Hook DeepSpeed in every process of this environment, with no `import ds_jit`."""
    try:
        HOOK_FILE.write_text(hook_text(), encoding="ascii")
    except OSError as error:
        raise _refusal(error, "or put `import ds_jit` in your script") from None
    return _outcome(f"DeepSpeed gets its ops from ds_jit in this environment ({HOOK_FILE}).")


def disable(_: argparse.Namespace) -> Outcome:
    """Undo `enable`."""
    try:
        if HOOK_FILE.exists():
            HOOK_FILE.unlink()
    except OSError as error:
        raise _refusal(error, "or set DS_JIT_DISABLE=1") from None
    return _outcome("DeepSpeed gets its ops from ds_jit only after `import ds_jit`.")


def hook_text() -> str:
    source = Path(deepspeed.__file__).with_name("startup.py").read_text(encoding="utf-8")
    heading = "# Written by `ds-jit enable`. `ds-jit disable` removes it."
    return f"{heading}\nimport sys; exec({source!a}, {{}})\n"


def _outcome(text: str) -> Outcome:
    return Outcome({"enabled": HOOK_FILE.exists(), "path": HOOK_FILE}, text)


def _refusal(error: OSError, alternative: str) -> Error:
    return Error(
        f"cannot change {HOOK_FILE}: {error.strerror}; run this as the environment's owner, "
        + alternative
    )
