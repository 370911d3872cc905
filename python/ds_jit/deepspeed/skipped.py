"""Records the patches that do not fit, and tells the user once about each."""

from ds_jit import _core
from ds_jit.deepspeed.accelerator import may_be_one_of
from ds_jit.deepspeed.patches import Patch

REMEDY = "upgrade ds-jit, or use an older DeepSpeed"

_skipped: dict[Patch, dict[str, str | None]] = {}


class MisfitError(Exception):
    """DeepSpeed is not as a patch expects it to be."""


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, MisfitError) else repr(error)


def record(patch: Patch, error: Exception) -> None:
    if patch in _skipped:
        return
    cause = describe(error)
    loss = patch.loss if may_be_one_of(patch.accelerators) else None
    is_news = loss is not None and all(loss != earlier["loss"] for earlier in _skipped.values())
    _skipped[patch] = {
        "patch": patch.function,
        "module": patch.module,
        "cause": cause,
        "loss": loss,
    }
    message = f"the patch {patch.function} does not fit this DeepSpeed ({cause})"
    if is_news:
        _core.log_warning(f"{message}, so {loss}; {REMEDY}")
    else:
        _core.log_info(message)


def cause_of(patch: Patch) -> str | None:
    return _skipped[patch]["cause"] if patch in _skipped else None


def so_far() -> list[dict[str, str | None]]:
    return list(_skipped.values())
