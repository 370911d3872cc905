"""torch's objects for the numbers of c10's enums. None stands for one that this torch lacks."""

import functools
from typing import Any

import torch


def _each_of(owner: object, names: str) -> tuple[Any, ...]:
    return tuple(getattr(owner, name, None) for name in names.split())


DTYPES = _each_of(
    torch,
    """uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool
    qint8 quint8 qint32 bfloat16 quint4x2 quint2x4 bits1x8 bits2x4 bits4x2 bits8 bits16
    float8_e5m2 float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz uint16 uint32 uint64
    uint1 uint2 uint3 uint4 uint5 uint6 uint7 int1 int2 int3 int4 int5 int6 int7
    float8_e8m0fnu float4_e2m1fn_x2 bcomplex32 float8_e5m3fnu""",
)
LAYOUTS = _each_of(
    torch, "strided sparse_coo sparse_csr _mkldnn sparse_csc sparse_bsr sparse_bsc jagged"
)
MEMORY_FORMATS = _each_of(torch, "contiguous_format preserve_format channels_last channels_last_3d")
TAGS = _each_of(
    torch.Tag,
    """core cudagraph_unsafe data_dependent_output dynamic_output_shape flexible_layout generated
    inplace inplace_view maybe_aliasing_or_mutating needs_contiguous_strides needs_exact_strides
    needs_fixed_stride_order nondeterministic_bitwise nondeterministic_seeded out out_variant
    pointwise pt2_compliant_tag reduction view_copy""",
)

device_of = functools.cache(torch.device)
