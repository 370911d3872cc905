"""Reads the dtypes that a kernel template is declared for."""

from collections.abc import Iterable

from ds_jit import _core

CPP_NAMES = _core.cpp_names_of_dtypes()

_ALIASES = {"half": "float16", "float": "float32", "double": "float64", "bool_": "bool"}
_ALIASES |= {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


def dtype_names(dtypes: Iterable[object]) -> list[str]:
    """Takes names, and the dtypes of torch and NumPy, without importing either."""
    if isinstance(dtypes, str) or not isinstance(dtypes, Iterable):
        raise TypeError(f"dtypes is {dtypes!r}; pass a list, such as ['float32', 'bfloat16']")
    return list(dict.fromkeys(map(_name_of, dtypes)))


def _name_of(dtype: object) -> str:
    # Python's own float has 64 bits, and NumPy's scalar types are classes with the right name.
    text = "float64" if dtype is float else getattr(dtype, "__name__", str(dtype))
    name = text.strip().lower().removeprefix("torch.")
    name = _ALIASES.get(name, name)
    if name not in CPP_NAMES:
        raise ValueError(f"dtypes has {dtype!r}; choose from {', '.join(CPP_NAMES)}")
    return name
