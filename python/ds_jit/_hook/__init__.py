"""The hook, which patches other packages as they are imported. Private: nothing here is for users.

Each patch waits for one module, so a process that imports none of those modules loads no patch.
"""

from ds_jit import _core
from ds_jit._hook.import_watcher import watch_imports
from ds_jit._hook.patches import PATCHES, Patch


def is_disabled() -> bool:
    value = _core.setting("DS_JIT_DISABLE").lower()
    return value not in ("", "0", "false", "no", "off")


def install(more_patches: tuple[Patch, ...]) -> None:
    if not is_disabled():
        watch_imports((*PATCHES, *more_patches))
