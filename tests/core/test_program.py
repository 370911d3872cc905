"""Launching users' own kernels."""

import numpy
import pytest
import torch

import ds_jit
from support import HEADER, SAXPY, kernel

SCALE = """
namespace ns {
template <class T> __global__ void scale(const T* x, T* y, int n) {
  extern __shared__ float staged[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  staged[threadIdx.x] = i < n ? x[i] : 0;
  if (i < n) y[i] = 3 * staged[threadIdx.x];
}
}"""


@pytest.fixture(scope="module")
def saxpy():
    return ds_jit.Program(SAXPY).kernel("saxpy")


@pytest.mark.parametrize("size", [0, 1, 15, 16, 17, 255, 256, 257, 65535, 65536, 300_001])
def test_a_portable_kernel_runs_each_index_once(saxpy, device, size):
    x, whole = torch.randn(size + 1, device=device)[1:], torch.randn(size + 6, device=device)
    expected = whole.double()
    expected[3:-3] += 2.5 * x.double()
    saxpy[size](2.5, x, whole[3:-3])
    torch.testing.assert_close(whole, expected.float())


def test_scalars_arrive_as_their_declared_types(device):
    types = "bool a, int8_t b, uint16_t c, int d, int64_t e, uint64_t f, float g, double h"
    body = "double all[] = {+a, +b, +c, +d, +e, +f, g, h}; out[i] = all[i];".replace("+", "1.0 * ")
    out = torch.zeros(8, dtype=torch.float64, device=device)
    values = [True, -128, 65535, numpy.int32(-5), -(2**53), 2**63 + 2048, numpy.float32(0.5), 7]
    kernel(f"{types}, double* out", body)[8](*values, out)
    assert out.tolist() == [float(value) for value in values]


def test_spans_know_their_size_and_none_is_empty(device):
    body = "out[0] = a.size(); out[1] = b.size(); out[2] = c == nullptr;"
    k = kernel("ds_jit::span<const int> a, ds_jit::span<float> b, void* c, int64_t* out", body)
    out = torch.zeros(3, dtype=torch.int64, device=device)
    k[1](torch.zeros(2, 5, dtype=torch.int32, device=device), None, None, out)
    assert out.tolist() == [10, 0, 1]


def test_defines_headers_and_options(device):
    source = f'{HEADER}#include "util/add.h"\nDS_JIT_KERNEL k(int64_t i, T* x) {{ x[i] = add(N); }}'
    headers = {"util/add.h": "inline int add(int n) { return n + EXTRA; }"}
    x = torch.zeros(1, device=device)
    for n in (1, 2):
        defines = {"T": "float", "N": n}
        program = ds_jit.Program(source, defines=defines, headers=headers, options=["-DEXTRA=10"])
        program.kernel("k")[1](x)
        assert x.item() == 10 + n


def test_only_tensors_that_may_be_written_get_a_new_version(saxpy, device):
    x, y = torch.ones(4, device=device), torch.ones(4, device=device)
    saxpy[4](1, x, y)
    assert (x._version, y._version) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda x, y: (1.0, x), TypeError, r"takes 3 arguments \(float, ds_jit::span<const float>"),
        (lambda x, y: (x, x, y), TypeError, "argument 1 of saxpy is float and got a tensor"),
        (lambda x, y: (None, x, y), TypeError, "argument 1 .* got None; pass a number"),
        (lambda x, y: (1, 2, y), TypeError, "argument 2 .* got an int; pass a tensor"),
        (lambda x, y: (1, x.double(), y), TypeError, "argument 2 .* float64; pass one of float32"),
        (lambda x, y: (1, x[::2], y), ValueError, "argument 2 .* not contiguous"),
        (lambda x, y: (1, x.to("meta"), y), ValueError, "argument 2 of saxpy has no memory"),
        (lambda x, y: ("1", x, y), TypeError, "argument 1 of saxpy is a str"),
    ],
)
def test_launches_are_checked(saxpy, device, arguments, error, message):
    x, y = torch.ones(4, device=device), torch.ones(4, device=device)
    with pytest.raises(error, match=message):
        saxpy[2](*arguments(x, y))
    assert y.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("declared", "value", "error"),
    [
        ("int", 2**31, ValueError),
        ("uint8_t", -1, ValueError),
        ("int64_t", 2**63, ValueError),
        ("uint64_t", 2**64, ValueError),
        ("bool", 2, ValueError),
        ("int", 1.0, TypeError),
    ],
)
def test_a_number_that_does_not_fit_is_refused(declared, value, error):
    with pytest.raises(error, match="argument 1 of k"):
        kernel(f"{declared} n")[1](value)


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        (-1, ValueError),
        (1.5, TypeError),
        ((1,), TypeError),
        ((1, 0), ValueError),
        (((1, 1, 1, 1), 1), ValueError),
        ((1, 1, 0, 1234), TypeError),
    ],
)
def test_bad_launch_shapes(saxpy, shape, error):
    with pytest.raises(error):
        saxpy[shape]


def test_the_wrong_launch_style_is_explained(saxpy):
    x = torch.ones(1)
    with pytest.raises(TypeError, match=r"saxpy\[count\]"):
        saxpy(1.0, x, x)
    with pytest.raises(TypeError, match="no keywords"):
        saxpy[1](1.0, x, y=x)
    with pytest.raises(ValueError, match="got CPU tensors"):
        saxpy[1, 1](1.0, x, x)
    with pytest.raises(ds_jit.CompileError, match=r"as kernel\[grid, block\]"):
        ds_jit.Program(SCALE).kernel("ns::scale<float>")[1](x, x, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"name": "a\n#error"},
        {"defines": {"A B": 1}},
        {"defines": {"A": "1\n#error"}},
        {"defines": {"A": "1 \\"}},
        {"headers": {"../x.h": ""}},
        {"headers": {"ds_jit/kernel.h": ""}},
        {"headers": {"x.h": "a\0b"}},
        {"headers": {"x.h": " " * (17 << 20)}},
        {"options": ["other.cpp"]},
    ],
    ids=lambda options: str(options)[:40],
)
def test_text_cannot_leave_its_place(options):
    with pytest.raises(ValueError, match=r"name|defines|headers|x\.h|options"):
        ds_jit.Program(SAXPY, **options)


@pytest.mark.parametrize("name", ["", "k; int x", "k>", "k<int", "k\n", "k(1)", "k<1>,j"])
def test_a_kernel_name_is_only_a_name(name):
    with pytest.raises(ValueError, match="not a kernel name"):
        ds_jit.Program(SAXPY).kernel(name)


@pytest.mark.parametrize("options", [{"options": "-O2"}, {"defines": ["A"]}, {"headers": {"a": 1}}])
def test_wrong_types_are_named(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        ds_jit.Program(SAXPY, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("shared_bytes", [1024, 64 << 10])
def test_a_plain_cuda_kernel(shared_bytes):
    x = torch.randn(1000, device="cuda")
    y = torch.zeros_like(x)
    ds_jit.Program(SCALE).kernel("ns::scale<float>")[(4, 1), 256, shared_bytes](x, y, 1000)
    assert torch.equal(y, 3 * x)


@pytest.mark.gpu
def test_static_and_dynamic_shared_memory_together_may_pass_48_kib():
    source = """__global__ void k(int* out) {
      __shared__ volatile int fixed[8192];
      extern __shared__ volatile int more[];
      fixed[*out] = 1, more[8191] = 2;
      *out = fixed[8191] + more[8191];
    }"""
    out = torch.tensor([8191], dtype=torch.int32, device="cuda")
    ds_jit.Program(source).kernel("k")[1, 1, 32 << 10](out)
    assert out.item() == 3


@pytest.mark.gpu
def test_a_block_that_is_too_large_is_refused():
    x = torch.ones(1, device="cuda")
    with pytest.raises(ValueError, match="smaller block"):
        ds_jit.Program(SCALE).kernel("ns::scale<float>")[1, 2048](x, x, 1)


@pytest.mark.gpu
def test_launches_follow_the_current_or_the_given_stream(saxpy):
    scale = ds_jit.Program(SCALE).kernel("ns::scale<float>")
    x, y, z = torch.zeros(3, 256, device="cuda")
    saxpy[1](0, x, y), scale[1, 1, 4](x, z, 1)  # Loading would hide a race.
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(10**8)
        x.fill_(1)
        saxpy[256](2, x, y)
    scale[1, 256, 1024, stream](y, z, 256)
    stream.synchronize()
    assert z.eq(6).all()


@pytest.mark.gpu
def test_a_first_use_during_graph_capture():
    k, x = kernel("float* x", "x[i] += 1;", name="captured"), torch.zeros(8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        k[8](x)
    del k
    graph.replay(), graph.replay()
    assert x.eq(2).all()


@pytest.mark.gpu
def test_a_launch_from_autograd_s_thread(saxpy):
    x, total = torch.ones(8, device="cuda", requires_grad=True), torch.zeros(8, device="cuda")
    x.register_hook(lambda gradient: saxpy[8](1, gradient, total))
    (5 * x).sum().backward()
    assert total.eq(5).all()
