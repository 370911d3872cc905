"""What the stand-in for pybind11 asks Python for."""

# ruff: noqa: F401
from ds_jit.cpp_extension._pybind import (
    IteratorCalling,
    StaticProperty,
    after_epoch,
    complete_enum,
    copy_module,
    dtype_of_format,
    evaluate,
    find_override,
    keep_alive,
    make_class,
    make_metaclass,
    microseconds_in,
    pybind11_takes_int_as_float,
    since_epoch,
)
