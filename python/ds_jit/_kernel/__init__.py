"""Defines what Program.kernel returns. Pickles name the class by this module, so it cannot move."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from ds_jit import _core
from ds_jit._kernel.dtypes import CPP_NAMES, dtype_names
from ds_jit._kernel.targets import gpus_named

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from ds_jit._core import _Binary as Binary

    _Targets = str | float | Sequence[str | float]

_INDEX_TYPE = re.compile(r"\bindex\s*<[\w\s+-]+>")
_TYPE_TEMPLATE = re.compile(r"\btemplate\s*<\s*(?:class|typename)\b")


class _Program(Protocol):
    """What a kernel needs of the ds_jit.Program that made it."""

    _source: _core.Source

    def _texts(self) -> list[str]: ...

    def _head_of_declaration(self, kernel: str) -> str: ...


class Kernel(_core.Kernel):
    """One kernel of a Program.

    Launch a DS_JIT_KERNEL as `kernel[count](...)` or `kernel[shape](...)`, and a __global__
    function as `kernel[grid, block](...)` or `kernel[grid, block, shared_bytes, stream](...)`.
    """

    __iter__ = None  # Or Python would iterate by indexing, for ever.

    def __init__(self, program: _Program, name: str, dtypes: Iterable[object] = ()) -> None:
        self._program, self._name, self._dtypes = program, name, dtype_names(dtypes)
        head = program._head_of_declaration(name)
        self._generic = "<" not in name and _TYPE_TEMPLATE.search(head) is not None
        self._portable = "DS_JIT_KERNEL" in head
        if self._dtypes and not self._generic:
            raise ValueError(
                f"{name} does not take its type from its tensors, so it has no dtypes to declare; "
                "leave dtypes out, or name a template without its arguments"
            )
        # The signature comes too late: the brackets decide in which style the kernel is compiled.
        takes_shape = self._portable and any(map(_INDEX_TYPE.search, program._texts()))
        super().__init__(program._source, name, self._generic, takes_shape)

    def compile(self, arch: _Targets | None = None, cpu: _Targets | None = None) -> list[Binary]:
        """Compiles the kernel for each of its dtypes, into the cache. No GPU is needed.

        `arch` and `cpu` take what `ds-jit prewarm` takes, such as "8.0,9.0" and "x86-64-v3". If
        neither is given, the targets are this machine's CPU and GPUs.
        """
        if arch is None and cpu is None:
            arch, cpu = "native", "native"
        machines = gpus_named(_listed(arch), "arch") + _core.cpus(_listed(cpu))
        if not (binaries := _core.compile(self._variants(self._dtypes or ["float32"]), machines)):
            raise ValueError(
                f"there is no target to compile {self._name} for; name a GPU, as in arch='8.0'"
            )
        return binaries

    def _variants(self, dtypes: list[str]) -> list[_core.Variant]:
        names = map(self._variant_name, dtypes) if self._generic else [self._name]
        return [self._variant(name) for name in names]

    def _variant(self, name: str) -> _core.Variant:
        return _core.Variant(self._program._source, name, self._portable)

    def _variant_name(self, dtype: str) -> str:
        return f"{self._name}<{CPP_NAMES[dtype]}>" if self._generic else self._name

    def as_op(self, name: str) -> Callable[..., None]:
        """Registers the kernel as the torch.library op "namespace::name", and returns that.

        The op takes `(count or shape, *arguments)`, or `(grid, block, *arguments, shared_bytes=0)`.
        """
        from ds_jit._kernel.torch_op import register

        return register(self, name)

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        name = self._name
        raise TypeError(f"say how much to launch: {name}[count](...) or {name}[grid, block](...)")

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._program, self._name, self._dtypes)

    def __repr__(self) -> str:
        return f"<ds_jit kernel {self._name}>"


def _listed(targets: _Targets | None) -> str:
    if isinstance(targets, list | tuple):
        return " ".join(map(str, targets)) or "none"
    return "none" if targets is None else str(targets)
