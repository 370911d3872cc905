"""Refuses a feature unless every patch that keeps its results right is in place.

A patch that is missing cannot raise, so each feature is checked at a place that does not depend on
that patch: mostly where DeepSpeed loads the op that the feature needs.
"""

import contextlib
import importlib

from ds_jit._errors import UnavailableError
from ds_jit._hook import patching, skipped
from ds_jit.deepspeed.patches import PATCHES, Patch


def require(feature: str) -> None:
    if error := why_unsafe(feature):
        raise error


def why_unsafe(feature: str) -> UnavailableError | None:
    for patch in PATCHES:
        if patch.guards == feature and (cause := _why_absent(patch)):
            return skipped.refusal(patch, cause)
    return None


def _why_absent(patch: Patch) -> str | None:
    if patch not in patching.applied:
        if not patch.should_fit():
            return None
        with contextlib.suppress(Exception):
            importlib.import_module(patch.module)
    never_ran = (
        None if patch in patching.applied else f"{patch.module} was not imported under that name"
    )
    return skipped.cause_of(patch) or never_ran
