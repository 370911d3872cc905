import sys


def supported_accelerator() -> str | None:
    """Returns "cuda" or "cpu", or None if the hook must leave DeepSpeed alone."""
    if "deepspeed" not in sys.modules:  # DeepSpeed's own setup.py is using the builders.
        return None
    import torch
    from deepspeed.accelerator import get_accelerator

    name: str = get_accelerator()._name
    on_rocm = bool(torch.version.hip)  # DeepSpeed calls that "cuda" too.
    return name if name in ("cuda", "cpu") and not on_rocm else None


def may_be_one_of(names: tuple[str, ...]) -> bool:
    """False only if another accelerator is known to be in use. Safe to call during an import."""
    if getattr(sys.modules.get("torch.version"), "hip", None):
        return False
    chooser = sys.modules.get("deepspeed.accelerator.real_accelerator")
    name = getattr(getattr(chooser, "ds_accelerator", None), "_name", None)
    return name is None or name in names
