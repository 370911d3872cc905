"""Lists the fields of a NumPy record, a ctypes object or another buffer."""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

_CTYPES_DATA = ctypes.Structure.__mro__[1]
_KINDS = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQNPzZuw", "uint"),
    **dict.fromkeys("efdg", "float"),
}


class Field(NamedTuple):
    """Numbers of one dtype, side by side."""

    name: str
    offset: int
    size: int
    dtype: str  # As torch spells it, or "bytes" if they may hold anything.


class _ByteOrderError(Exception):
    pass


def fields_of(view: memoryview, name: str, most_bytes: int) -> list[Field]:
    """The fields that start in the first `most_bytes`. `name` is for errors."""
    try:
        fields, stride = _element_in(view)
    except _ByteOrderError:
        raise TypeError(
            f"{name} is not in this machine's byte order; convert it with "
            "value.astype(value.dtype.newbyteorder('=')), or use a plain ctypes.Structure"
        ) from None
    return _repeated(fields, stride, min(view.nbytes, most_bytes))


def _element_in(view: memoryview) -> tuple[list[Field], int]:
    """The fields of one element, and its size."""
    owner: Any = view.obj
    # A view that was cast has a format of its own.
    if owner is not None and view.format == memoryview(owner).format:
        if isinstance(owner, _CTYPES_DATA):
            element = _element_of(type(owner))
            return _ctypes_fields(element), ctypes.sizeof(element)
        if hasattr(owner, "dtype"):
            return _numpy_fields(owner.dtype), owner.dtype.itemsize
    is_raw = view.format in ("B", "b")
    dtype = "bytes" if is_raw else _dtype_of_format(view.format, view.itemsize)
    return [Field("", 0, view.itemsize, dtype)], view.itemsize


def _repeated(fields: list[Field], stride: int, size: int) -> list[Field]:
    """The fields of an array of `size` bytes, given those of an element."""
    if len(fields) == 1 and fields[0].size == stride:
        return [fields[0]._replace(size=size)]
    if size == stride:
        return fields
    return [field for start in range(0, size, stride or 1) for field in _within("", start, fields)]


def _within(name: str, start: int, fields: list[Field]) -> Iterator[Field]:
    for field in fields:
        path = ".".join(filter(None, (name, field.name)))
        yield Field(path, start + field.offset, field.size, field.dtype)


def _dtype_of_format(code: str, size: int) -> str:
    if size > 1 and code[0] in (">!" if sys.byteorder == "little" else "<"):
        raise _ByteOrderError
    code = code.lstrip("@=<>!")
    if code in ("Zf", "Zd"):
        return f"float{4 * size}"
    if code in _KINDS:
        return f"{_KINDS[code]}{8 * size}"
    return {"?": "bool", "c": "bytes"}.get(code, code)


def _numpy_fields(dtype: Any) -> list[Field]:
    if dtype.subdtype:
        return _repeated(_numpy_fields(dtype.base), dtype.base.itemsize, dtype.itemsize)
    if dtype.names:
        fields: list[Field] = []
        for name in dtype.names:
            member, offset = dtype.fields[name][:2]
            fields += _within(name, offset, _numpy_fields(member))
        return fields
    if not dtype.isnative:
        raise _ByteOrderError
    kind = {"S": "bytes", "V": "bytes", "c": f"float{4 * dtype.itemsize}"}.get(dtype.kind)
    return [Field("", 0, dtype.itemsize, kind or dtype.name)]


def _element_of(kind: Any) -> Any:
    return _element_of(kind._type_) if issubclass(kind, ctypes.Array) else kind


def _ctypes_fields(kind: Any) -> list[Field]:
    size = ctypes.sizeof(kind)
    if issubclass(kind, ctypes.Array):
        element = _element_of(kind)
        return _repeated(_ctypes_fields(element), ctypes.sizeof(element), size)
    if not issubclass(kind, ctypes.Structure | ctypes.Union):
        code = memoryview(kind()).format
        is_pointer = code.startswith(("&", "X"))
        return [Field("", 0, size, "uint64" if is_pointer else _dtype_of_format(code, size))]

    fields: list[Field] = []
    for base in reversed(kind.__mro__):
        for name, member, *bits in vars(base).get("_fields_", ()):
            # A BigEndianStructure has replaced its members' types with swapped ones.
            fields += _within(name, getattr(base, name).offset, _ctypes_fields(member))
            if bits:
                fields.append(Field(name, 0, size, "bytes"))  # Bits cannot be compared.
    return fields
