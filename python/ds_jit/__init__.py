"""Runs PyTorch programs that need compiled code, with no compiler or CUDA toolkit.

Importing this package is enough for DeepSpeed, Triton and torch's extensions to build through it.
"""

from ds_jit import _hook
from ds_jit._catalog import available, load
from ds_jit._errors import CacheMissError, CompileError, Error, UnavailableError
from ds_jit._generation import inject
from ds_jit._ops import add_cache, stats
from ds_jit._program import Program
from ds_jit.deepspeed.patches import PATCHES as _DEEPSPEED_PATCHES

__version__ = "0.1.0"

__all__ = [
    "CacheMissError",
    "CompileError",
    "Error",
    "Program",
    "UnavailableError",
    "add_cache",
    "available",
    "inject",
    "load",
    "stats",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ds_jit import cpp_extension as cpp_extension
    from ds_jit import optim as optim
else:

    def __getattr__(name: str) -> object:
        if name not in ("cpp_extension", "optim"):
            raise AttributeError(f"module 'ds_jit' has no attribute {name!r}")
        return __import__(f"ds_jit.{name}", fromlist=[name])  # Only now, since they are slow.


del TYPE_CHECKING

_hook.install(_DEEPSPEED_PATCHES)
