"""Turns lists of GPU architectures, as users write them, into machines to compile for."""

from ds_jit import _core


def means_the_gpus_here(architectures: str) -> bool:
    return architectures.strip().lower() in ("", "native")


def gpus_named(architectures: str, origin: str) -> list[_core.Machine]:
    """`origin` is the option or variable that an error should name."""
    if means_the_gpus_here(architectures):
        return _core.local_gpus()
    try:
        return _core.gpus(architectures)
    except ValueError as error:
        raise ValueError(f"{origin}: {error}") from None
