"""Structs by value, and pointers to bytes, complex numbers and other layouts."""

import ctypes

import numpy
import pytest
import torch

import ds_jit
from support import SUPPORT, kernel, python

MIXED = "struct S { int8_t a; double b; bool c; uint16_t d[2]; struct { float e; } inner; };"
READ_MIXED = """const double all[] = {
    1.0 * s.a, s.b, 1.0 * s.c, 1.0 * s.d[0], 1.0 * s.d[1], s.inner.e};
    x[i] = all[i];"""
FIELDS = [("a", "i1"), ("b", "f8"), ("c", "?"), ("d", "u2", 2), ("e", "f4")]
VALUES = (-3, 0.1, True, (4, 65535), 0.5)


class Mixed(ctypes.Structure):
    _fields_ = (
        ("a", ctypes.c_int8),
        ("b", ctypes.c_double),
        ("c", ctypes.c_bool),
        ("d", ctypes.c_uint16 * 2),
        ("e", ctypes.c_float),
    )


def records(count=1, align=True):
    return numpy.array([VALUES] * count, numpy.dtype(FIELDS, align=align))


@pytest.fixture(scope="module")
def read_mixed():
    return kernel("S s, double* x", READ_MIXED, before=MIXED)


@pytest.mark.parametrize(
    "value",
    [VALUES, (-3, 0.1, 1, 4, numpy.int64(65535), 0.5), records()[0], records(), Mixed(*VALUES)],
    ids=["nested tuple", "flat tuple", "record", "array of one record", "ctypes"],
)
def test_a_struct_arrives_whole(read_mixed, value, device):
    x = torch.zeros(6, dtype=torch.float64, device=device)
    read_mixed[6](value, x)
    assert x.tolist() == [-3, 0.1, 1, 4, 65535, 0.5]


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (records(align=False)[0], TypeError, "struct of 18 bytes; pass .* of 32 bytes"),
        (records(2), TypeError, "struct of 64 bytes"),
        ((1, 2), TypeError, r"2 numbers; .* tuple \(int8_t, double, bool, uint16_t, uint16_t, fl"),
        ((300, *VALUES[1:]), ValueError, "member 1 of argument 1 of k is int8_t and got 300"),
        ((0.5, *VALUES[1:]), TypeError, "member 1 of argument 1 .* pass an int"),
        (("1", *VALUES[1:]), TypeError, "argument 1 of k holds a str"),
        (7, TypeError, "got an int; pass a NumPy record"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_struct_is_refused(read_mixed, value, error, message):
    x = torch.zeros(6, dtype=torch.float64)
    with pytest.raises(error, match=message):
        read_mixed[6](value, x)
    assert not x.any()


def record(*fields, **layout):
    dtype = {"names": [f"f{number}" for number in range(len(fields))], "formats": fields}
    return numpy.zeros((), numpy.dtype({**dtype, **layout}, align=not layout))[()]


def structure(*types, base=ctypes.Structure):
    fields = [(f"f{number}", each) for number, each in enumerate(types)]
    return type("Record", (base,), {"_fields_": fields})()


PAIR = "int a; float b;"
POINTER = "int n; float* p; ds_jit::half h;"
NESTED = "char a; struct { char b; int c; } inner[2]; char d;"
LONG = "float w[300]; int n;"
INNER = numpy.dtype("i1, i4", align=True)


@pytest.mark.parametrize(
    ("members", "value"),
    [
        (PAIR, record("i4", "f4")),
        (PAIR, record("V4", "f4")),
        (PAIR, memoryview(record("i4", "f4"))),
        (PAIR, memoryview(record("f4", "f4").tobytes())),
        ("int a; double b;", record("i4", "u4", "f8")),
        ("float re, im;", record("c8")),
        ("float v[2];", (ctypes.c_float * 2)()),
        ("enum { kA } e; char name[4];", record("i4", "S4")),
        (POINTER, record("i4", "u8", "f2")),
        (POINTER, structure(ctypes.c_int, ctypes.POINTER(ctypes.c_float), ctypes.c_uint16)),
        (POINTER, structure(ctypes.c_int, ctypes.c_void_p, ctypes.c_uint16)),
        (NESTED, record("i1", (INNER, 2), "i1")),
        (LONG, record(("f4", 300), "i4")),
        ("float w[1100];", record(("f4", 1100))),
        ("void* p; union { int a; float b; };", record("u8", "f4")),
        ("void* p; alignas(16) float v[4];", record("u8", "4f4", offsets=[0, 16])),
        ("void* p; struct alignas(16) { int v[4]; } q;", record("u8", "4i4", offsets=[0, 16])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_that_agrees_with_the_struct_is_taken(members, value):
    body = "x[i] = ((const uint8_t*)&s)[i] + 1;"
    x = numpy.zeros(1, "u1")
    kernel("const S& s, uint8_t* x", body, before=f"struct S {{ {members} }};")[1](value, x)
    assert x[0] == 1


@pytest.mark.parametrize(
    ("members", "value", "message"),
    [
        (PAIR, record(">i4", ">f4"), "argument 1 of k is not in this machine's byte order"),
        (PAIR, structure(ctypes.c_int, ctypes.c_float, base=ctypes.BigEndianStructure), "order"),
        (PAIR, record("f4", "i4"), "int32_t at byte 0, where the record has 'f0', float32"),
        (PAIR, record("u4", "f4"), "'f0', uint32"),
        (PAIR, record("f8"), "'f0', float64"),
        (PAIR, structure(ctypes.c_int, ctypes.c_int), "float at byte 4"),
        (PAIR, (ctypes.c_int * 2)(), "float at byte 4"),
        (PAIR, memoryview(record("i4", "i4")), "float at byte 4"),
        ("int a; double b;", record("i4", "f8", offsets=[0, 4], itemsize=16), "double at byte 8"),
        (POINTER, record("f4", "u8", "f2"), "int32_t at byte 0"),
        (POINTER, record("i4", "f8", "f2"), "at byte 8"),
        (POINTER, record("i4", "u8", "f4"), "half at byte 16"),
        (NESTED, record("i1", (INNER.newbyteorder(), 2), "i1"), "byte order"),
        (NESTED, record("i1", (numpy.dtype("i1, f4", align=True), 2), "i1"), "'f1.f1', float32"),
        (NESTED, record("i1", (INNER, 2), "i1", offsets=[0, 4, 21], itemsize=24), "no field"),
        (LONG, record(("f4", 301)), "int32_t at byte 1200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_that_differs_from_the_struct_is_refused(members, value, message, device):
    k = kernel("const S& s, float* x", "*x = 1;", before=f"struct S {{ {members} }};")
    x = torch.zeros(1, device=device)
    with pytest.raises(TypeError, match=message):
        k[1](value, x)
    assert not x.any()


def test_an_array_in_another_byte_order_is_refused():
    with pytest.raises(TypeError, match="native byte order"):
        kernel("const float* x")[1](numpy.ones(2, ">f4"))


def test_a_record_is_no_number():
    with pytest.raises(TypeError, match="is float and got a struct of 4 bytes"):
        kernel("float a")[1](ctypes.c_int(1))


@pytest.mark.parametrize(
    ("members", "count"),
    [
        ("char a; alignas(2) char b; int c;", 3),
        ("int a : 8, b : 8; double c;", 3),
        ("int a; float* b;", 1),
        ("union { int a; float b; };", 1),
        ("char a; struct { char b; int c; } inner;", 3),
        ("int a; ds_jit::half b;", 2),
        ("int a[65];", 64),
    ],
)
def test_a_tuple_is_refused_where_the_layout_is_not_plain(members, count):
    k = kernel("S s", before=f"struct S {{ {members} }};")
    with pytest.raises(TypeError, match=r"with the same padding$"):
        k[1]((1,) * count)
    assert k._parameters(True, True) == [("struct", False)]


def test_an_aligned_struct_by_reference_and_a_complex_number(device):
    types = "struct alignas(64) Wide { float v[16]; }; struct Complex { float re, im; };"
    k = kernel("const Wide& w, Complex z, float* x", "x[i] = w.v[i] * z.re + z.im;", before=types)
    x, values = torch.zeros(16, device=device), numpy.arange(16, dtype="f4")
    for wide in (values.tobytes(), tuple(values)):
        k[16](wide, numpy.complex64(2 + 1j), x.zero_())
        assert x.tolist() == (2 * values + 1).tolist()


@pytest.mark.gpu
def test_cuda_s_vectors_by_value():
    source = "__global__ void k(float4 a, int3 b, float2* z) { *z = {a.w + b.z, z->x}; }"
    z = torch.tensor([5 + 0j], device="cuda")
    ds_jit.Program(source).kernel("k")[1, 1]((0, 0, 0, 0.5), (1, 2, 3), z)
    assert z.item() == 3.5 + 5j


@pytest.mark.parametrize("pointer", ["char", "void"])
@pytest.mark.parametrize("dtype", ["int64", "bfloat16", "complex64", "complex128", "float8_e5m2"])
def test_char_and_void_pointers_take_any_tensor_s_bytes(pointer, dtype, device):
    copy = kernel(f"const {pointer}* x, uint8_t* y", "y[i] = ((const uint8_t*)x)[i];")
    x = torch.randn(5).mul(9).to(getattr(torch, dtype)).to(device)
    y = torch.zeros(x.nbytes, dtype=torch.uint8, device=device)
    copy[len(y)](x, y)
    assert torch.equal(y, x.view(torch.uint8))


def test_complex_tensors_are_structs_and_not_numbers(device):
    k = kernel("C* z", "z[i].im += 1;", before="struct C { float re, im; };")
    z = torch.full((3,), 2j, device=device)
    k[3](z)
    assert z.tolist() == [3j] * 3
    with pytest.raises(ValueError, match="resolve_conj"):
        k[3](z.conj())
    with pytest.raises(TypeError, match="complex64; pass one of float32"):
        kernel("float* x")[1](z)


def test_complex_and_float8_tensors_and_views_with_an_older_torch():
    script = """
        import torch
        from support import kernel
        k = kernel("void* any, ds_jit::view<float, 2> v", "v(0, 1) = *(uint8_t*)any;")
        for dtype in (torch.complex64, torch.float8_e4m3fn):
            x, v = torch.full((2,), 1.1).to(dtype), torch.zeros(2, 2)
            k[1](x, v.T)
            assert v[1, 0] == x.view(torch.uint8)[0] != 0
    """
    python(script, env={"_DS_JIT_OLD_TORCH": 1}, cwd=SUPPORT)


def test_a_pointer_takes_any_dense_layout(device):
    fill = kernel("float* x", "x[i] = i;")
    images = torch.zeros(2, 3, 4, 5, device=device).to(memory_format=torch.channels_last)
    fill[images.numel()](images)
    assert images.permute(0, 2, 3, 1).flatten().tolist() == list(range(120))
    columns = numpy.zeros((2, 3), "f4", order="F")
    fill[6](columns)
    assert columns.T.flatten().tolist() == list(range(6))
    with pytest.raises(ValueError, match=r"not contiguous.*ds_jit::view"):
        fill[1](images[:, 1:])
