"""Tells which DeepSpeed this process has, even while it is still being imported."""

import sys

from ds_jit.deepspeed.conflicts import is_within


def version() -> str | None:
    declared = getattr(sys.modules.get("deepspeed"), "__version__", None)
    if isinstance(declared, str):
        return declared
    from importlib import metadata  # It is slow to import, and seldom needed.

    try:
        return metadata.version("deepspeed")
    except metadata.PackageNotFoundError:
        return None


def is_before(release: str) -> bool:
    return is_within(version(), "0", release)
