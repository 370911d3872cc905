"""Arrays of other libraries as arguments."""

import sys

import numpy
import pytest
import torch

import ds_jit
from support import HEADER, SAXPY, kernel, python


@pytest.fixture(scope="module")
def saxpy():
    return ds_jit.Program(SAXPY).kernel("saxpy")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint16", "int64"])
@pytest.mark.parametrize("size", [0, 1, 17, 100_001])
def test_numpy_arrays_are_used_in_place(dtype, size):
    add = kernel("const T* x, ds_jit::span<T> y", "y[i] += x[i];", before="template <class T>")
    x, y = numpy.random.default_rng(0).integers(50, size=(2, size + 1)).astype(dtype)[:, 1:]
    expected, references = x + y, sys.getrefcount(x)
    add[size](x, y)
    assert numpy.array_equal(y, expected)
    assert sys.getrefcount(x) == references


def test_arrays_mix_with_tensors_and_numpy_s_scalars():
    k = kernel("bool on, const float* x, float* y", "y[i] = on * x[i];")
    y = torch.zeros(3)
    k[numpy.int64(3)](numpy.True_, numpy.arange(3, dtype="f4"), y)
    assert y.tolist() == [0, 1, 2]


def test_an_array_that_knows_only_the_older_protocol(saxpy):
    class Older:
        def __dlpack__(self, stream=None):
            return y.__dlpack__()

        def __dlpack_device__(self):
            return y.__dlpack_device__()

    y = numpy.ones(2, "f4")
    saxpy[2](2, Older(), Older())
    assert y.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (numpy.frombuffer(bytes(16), "f4"), ValueError, "read-only"),
        (numpy.zeros(8, "f4")[::2], ValueError, "not contiguous"),
        (numpy.zeros(4, "f4")[::-1], ValueError, "not contiguous"),
        (numpy.zeros(4), TypeError, "float64; pass one of float32"),
        (numpy.zeros(4, "c8"), TypeError, "complex64; pass one of float32"),
        (numpy.zeros(4, ">f4"), TypeError, "cannot be shared"),
        (numpy.zeros(17, "u1")[1:].view("f4"), ValueError, "not aligned"),
        ([0.0] * 4, TypeError, "is a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsuitable_arrays_are_named(saxpy, y, error, message):
    read_only = numpy.frombuffer(numpy.ones(4, "f4").tobytes(), "f4")
    with pytest.raises(error, match=f"argument 3 of saxpy .*{message}"):
        saxpy[4](1, read_only, y)
    assert not numpy.any(y)


def test_numpy_needs_no_torch():
    python(f"""
        import sys; sys.modules["torch"] = None
        import ds_jit, numpy, pytest
        x = numpy.ones(10**6, "f4")
        ds_jit.Program({SAXPY!r}).kernel("saxpy")[x.size](2, x, x)
        assert (x == 3).all()
        with pytest.raises(ds_jit.UnavailableError, match="pip install torch"):
            ds_jit.load("fused_adam").multi_tensor_adam(0, 0, [[x]] * 4, 1, 0, 0, 0, 1, 1, 1, 0)
    """)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_program_with_only_numpy_does_not_import_torch(threads):
    script = f"""
        import sys, ds_jit, numpy
        saxpy, x = ds_jit.Program({SAXPY!r}).kernel("saxpy"), numpy.ones(10**6 + 1, "f4")
        saxpy[x.size](2, x, x)
        assert (x == 3).all() and "torch" not in sys.modules
        import torch
        y = torch.zeros(1)
        saxpy[1](2, x, y)
        assert (y.item(), y._version) == (6, 1)"""
    python(script, env={"OMP_NUM_THREADS": threads})


@pytest.mark.gpu
def test_cupy_s_pending_work_comes_first(saxpy):
    cupy = pytest.importorskip("cupy")
    slow_fill = f"""{HEADER}__global__ void fill(float* x) {{
        for (long long start = clock64(); clock64() - start < 100000000;) {{}}
        x[threadIdx.x] = 1;
    }}"""
    fill = ds_jit.Program(slow_fill).kernel("fill")
    x, y = cupy.zeros(8, "f4"), torch.zeros(8, device="cuda")
    saxpy[8](0, x, y)  # Loading would hide a race.
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        fill[1, 8, 0, stream](x)
        saxpy[8](2, x, y)
    assert y.tolist() == [2] * 8
    with pytest.raises(ValueError, match="one device"):
        saxpy[8](2, x, numpy.zeros(8, "f4"))


@pytest.mark.gpu
def test_cupy_s_later_work_waits_for_the_kernel():
    cupy = pytest.importorskip("cupy")
    slow_copy = """__global__ void copy(const float* x, float* y) {
        for (long long start = clock64(); clock64() - start < 100000000;) {}
        y[threadIdx.x] = x[threadIdx.x];
    }"""
    copy, side = ds_jit.Program(slow_copy).kernel("copy"), torch.cuda.Stream()
    with cupy.cuda.Stream(non_blocking=True):
        x, y = cupy.zeros(8, "f4"), cupy.zeros(8, "f4")
        for value in (1, 2):  # The first round loads kernels, which would hide a race.
            x.fill(value)
            copy[1, 8, 0, side](x, y)
            x.fill(-1)
            assert y.tolist() == [value] * 8
