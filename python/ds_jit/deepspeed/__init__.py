"""The hook into DeepSpeed. Private: nothing here is for users to call.

Each patch waits for one module, so a process that imports none of those modules loads no patch.
"""

from ds_jit import _core
from ds_jit.deepspeed.import_watcher import watch_imports
from ds_jit.deepspeed.patches import PATCHES


def is_disabled() -> bool:
    value = _core.setting("DS_JIT_DISABLE").lower()
    return value not in ("", "0", "false", "no", "off")


def install_hook() -> None:
    if not is_disabled():
        watch_imports(PATCHES)
