"""Records the patches that do not fit, and tells the user once about each."""

from ds_jit import _core
from ds_jit._errors import UnavailableError
from ds_jit._hook.patches import Patch

_skipped: dict[Patch, dict[str, str | None]] = {}


class MisfitError(Exception):
    """A package is not as a patch expects it to be."""


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, MisfitError) else repr(error)


def record(patch: Patch, error: Exception) -> None:
    if patch in _skipped:
        return
    cause = describe(error)
    loss = patch.loss if patch.is_missed_here() else None
    is_news = loss is not None and all(loss != earlier["loss"] for earlier in _skipped.values())
    _skipped[patch] = {
        "patch": patch.function,
        "module": patch.module,
        "cause": cause,
        "loss": loss,
    }
    message = f"the patch {patch.function} does not fit this {patch.library} ({cause})"
    if is_news:
        _core.log_warning(f"{message}, so {loss}; {_remedy(patch)}")
    else:
        _core.log_info(message)


def refusal(patch: Patch, cause: str) -> UnavailableError:
    return UnavailableError(
        f"{patch.guards} could give wrong results, because the patch {patch.function} does not fit "
        f"({cause}); {_remedy(patch)}"
    )


def _remedy(patch: Patch) -> str:
    return f"upgrade ds-jit, or use an older {patch.library}"


def cause_of(patch: Patch) -> str | None:
    return _skipped[patch]["cause"] if patch in _skipped else None


def so_far() -> list[dict[str, str | None]]:
    return list(_skipped.values())
