"""The hook into DeepSpeed. Private: nothing here is for users to call.

Each patch waits for one DeepSpeed module, so a process that never imports DeepSpeed loads none.
"""

import os

from ds_jit.deepspeed.import_watcher import patch_after_import

# DeepSpeed's module, and the function of this package that is given it.
_PATCHES = {
    "deepspeed.ops.op_builder.builder": "builders.patch",
    # With DeepSpeed's checkout on sys.path, its accelerators prefer this copy of the builders.
    "op_builder.builder": "builders.patch",
    "deepspeed.comm.comm": "single_rank.patch_discovery",
    "deepspeed.comm.torch": "single_rank.patch_shared_memory",
}


def is_disabled() -> bool:
    value = os.environ.get("DS_JIT_DISABLE", "").strip(" \t\r\"'").lower()
    return value not in ("", "0", "false", "no", "off")


def install_hook() -> None:
    if not is_disabled():
        patch_after_import({module: f"{__name__}.{patch}" for module, patch in _PATCHES.items()})
