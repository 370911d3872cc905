"""Mends the check with which the second inference engine's `put` starts."""

import copy
from types import ModuleType, SimpleNamespace
from typing import Any

from ds_jit._hook import patching


def count_free_blocks(engine_v2: ModuleType) -> None:
    """`can_schedule` takes a list of the free blocks in each cache for a number, and so raises."""
    can_schedule = engine_v2.InferenceEngineV2.can_schedule

    def choose(self: Any, *args: object, **kwargs: object) -> patching.Substitute:
        manager = self._state_manager
        if not isinstance(manager.free_blocks, list) or len(manager.free_blocks) != 1:
            return None
        mended = copy.copy(self)
        mended._state_manager = SimpleNamespace(
            free_blocks=manager.free_blocks[0],
            n_tracked_sequences=manager.n_tracked_sequences,
            get_sequence=manager.get_sequence,
        )

        def check() -> Any:
            try:  # It changes nothing, and a later release may need no help.
                return can_schedule(self, *args, **kwargs)
            except TypeError:
                return can_schedule(mended, *args, **kwargs)

        return check

    patching.intercept(engine_v2.InferenceEngineV2, "can_schedule", choose)
