"""Makes ZeRO accept ds_jit.optim's optimizers."""

import sys
from types import ModuleType
from typing import Any

from ds_jit._hook import patching


def accept_under_zero(engine: ModuleType) -> None:
    """ZeRO knows optimizers by their exact classes.

    Lamb stays untested, like DeepSpeed's own: ZeRO joins and splits the tensors that it takes
    norms of.
    """

    def revise(is_supported: bool, /, optimizer: object) -> bool:
        return is_supported or type(optimizer) in our_classes("Adam", "AdamW", "Adagrad", "Lion")

    patching.amend(engine, "is_zero_supported_optimizer", revise)


def our_classes(*names: str) -> Any:
    optim = sys.modules.get("ds_jit.optim")  # Until it is imported, no optimizer can be ours.
    return tuple(getattr(optim, name) for name in names) if optim else ()
