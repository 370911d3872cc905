class Error(RuntimeError):
    """The base of ds_jit's errors. A bad argument raises TypeError or ValueError instead."""

    __module__ = "ds_jit"


class CompileError(Error):
    """A kernel does not compile. The message holds the compiler's diagnostics."""

    __module__ = "ds_jit"


class CacheMissError(Error):
    """A kernel is in no cache, and DS_JIT_COMPILE=never forbids compiling it."""

    __module__ = "ds_jit"


class BoundsError(Error, IndexError):
    """A kernel of a Program with debug=True indexed outside a span."""


class UnavailableError(Error):
    """This machine lacks something that the op needs. The message says what to install."""

    __module__ = "ds_jit"
