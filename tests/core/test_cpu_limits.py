"""What a CPU kernel may link against, and how much stack and static data it may have."""

import threading

import pytest
import torch

import ds_jit
from support import HEADER, kernel, python

UNARY = [
    "sqrt",
    "rsqrt",
    "floor",
    "ceil",
    "trunc",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "atanh",
    "erf",
    "erfc",
    "abs",
]

# The documented functions, and the forms that the optimiser turns into other calls.
EXPRESSIONS = {
    **{f"{name}(x)": lambda x, y, n, name=name: getattr(torch, name)(x) for name in UNARY},
    **{
        f"{name}(x, y)": lambda x, y, n, name=name: getattr(torch, name)(x, y)
        for name in ("pow", "fmin", "fmax", "atan2", "hypot", "copysign")
    },
    "acosh(1 + x)": lambda x, y, n: (1 + x).acosh(),
    "cbrt(x) + tgamma(x)": lambda x, y, n: x ** (1 / 3) + x.lgamma().exp(),
    "fma(x, y, fmod(y, T(4)))": lambda x, y, n: x * y + y,
    "exp(20 * x)": lambda x, y, n: (20 * x).exp(),
    "sin(x) + cos(x)": lambda x, y, n: x.sin() + x.cos(),
    "sin(x) / cos(x)": lambda x, y, n: x.tan(),
    "pow(x, T(n))": lambda x, y, n: x**n,
    "pow(y, T(33))": lambda x, y, n: y**33,
    "pow(T(10), x)": lambda x, y, n: 10**x,
    "pow(x, T(1) / 3)": lambda x, y, n: x ** (1 / 3),
    "exp2(T(n))": lambda x, y, n: 2.0**n,
    "long(round(9 * x)) + int(rint(9 * x))": lambda x, y, n: 2 * (9 * x).round(),
    "T((__int128(n) << 70) / (__int128(n + 1) << 60))": lambda x, y, n: 1024 * n // (n + 1),
    "T((unsigned __int128)(y) % (n + 1))": lambda x, y, n: y.floor() % (n + 1),
    "float(ds_jit::half(n)) + float(_Float16(T(n)))": lambda x, y, n: 2 * n,
    "length_of(ns + i)": lambda x, y, n: len(n) - 1 - torch.arange(len(n)),
}
LENGTH_OF = "inline int64_t length_of(const int* x) { int64_t n = 0; while (x[n]) ++n; return n; }"
FLAGS = [
    "",
    "-ffast-math",
    "-O0",
    "-Os -ffast-math",
    "-Ofast",
    "-fmath-errno",
    "-fno-builtin -ftrapv",
    "-ffp-contract=fast -frounding-math",
    "-funsafe-math-optimizations -mreassociate -ffinite-math-only",
]


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("level", ["x86-64", "x86-64-v4"])
def test_every_function_links_and_is_right_under_the_usual_flags(flags, level, monkeypatch):
    monkeypatch.setenv("_DS_JIT_CPU", level)
    body = "const T x = xs[i], y = ys[i]; const int n = ns[i];" + "".join(
        f"results[i * {len(EXPRESSIONS)} + {place}] = {text};"
        for place, text in enumerate(EXPRESSIONS)
    )
    evaluate = kernel(
        "const T* xs, const T* ys, const int* ns, T* results",
        body,
        before=f"{LENGTH_OF} template <class T>",
        options=flags.split(),
        name=level,
    )
    x, y = 0.05 + 0.9 * torch.rand(50), 1 + torch.rand(50)
    n = torch.cat([torch.randint(1, 9, [49]), torch.tensor([0])]).int()
    for dtype in (torch.float32, torch.float64):
        results = torch.zeros(50, len(EXPRESSIONS), dtype=dtype)
        evaluate[50](x.to(dtype), y.to(dtype), n, results)
        for (text, formula), column in zip(EXPRESSIONS.items(), results.T, strict=True):
            expected = formula(x.double(), y.double(), n.double()).double()
            assert torch.allclose(column.double(), expected, rtol=2e-5, atol=1e-6), text


def with_local(declaration, before=""):
    body = f"{declaration}; t[i] = 1; t[n - 1 - i] = 2; x[i] = t[i] + t[n - 1 - i];"
    return kernel("int n, float* x", body, before=before)


def run_with_stack(size, launch, *arguments):
    before = threading.stack_size(size)
    try:
        thread = threading.Thread(target=launch, args=arguments)
        thread.start()
    finally:
        threading.stack_size(before)
    thread.join()


def test_a_frame_past_the_limit_is_refused():
    with pytest.raises(ds_jit.CompileError, match="limit on a stack frame is 8 MiB"):
        with_local("volatile float t[1 << 22]")[1](1 << 22, torch.zeros(1))


@pytest.mark.parametrize(
    ("declaration", "size"),
    [
        ("volatile float t[100000]", 100_000),
        ("volatile float t[2000000]", 2_000_000),
        ("volatile float t[n]", 10_000_000),
        ("auto* t = (volatile float*)__builtin_alloca(4 * n)", 10_000_000),
    ],
)
def test_large_frames_run_on_any_thread(declaration, size):
    x = torch.zeros(1 << 17)
    run_with_stack(256 << 10, with_local(declaration)[4], size, x)
    assert x[:5].tolist() == [3, 3, 3, 3, 0]


def test_a_large_frame_that_fits_needs_no_other_thread():
    places = torch.zeros(2, dtype=torch.int64)
    for place, size in zip(places, (1, 100_000), strict=True):
        kernel("int64_t* x", f"volatile char t[{size}]; t[i] = 1; x[i] = int64_t(t);")[1](place)
    assert 90_000 < places[0] - places[1] < 110_000


def test_large_frames_have_room_to_recurse():
    dive = """__attribute__((noinline)) int dive(int depth) {
        volatile char frame[100000];
        frame[depth] = 1;
        return depth == 0 ? 0 : dive(depth - 1) + frame[depth];
    }"""
    x = torch.tensor([70], dtype=torch.int32)
    run_with_stack(1 << 20, kernel("int* x", "x[i] = -dive(x[i]);", before=dive)[1], x)
    assert x == -70


def test_the_frames_of_nested_calls_may_add_up_to_more_than_the_limit():
    nest = """template <int N> __attribute__((noinline)) int nest(int at) {
        volatile char frame[6 << 20];
        frame[at] = 1;
        if constexpr (N > 0) frame[at] += nest<N - 1>(at);
        return frame[at];
    }"""
    x = torch.zeros(1, dtype=torch.int32)
    kernel("int* x", "x[i] = nest<4>(x[i]);", before=nest)[1](x)
    assert x == 5


@pytest.mark.parametrize(
    "data",
    [
        "float t[1 << 28];",
        "char t[8LL << 30];",
        "char t[200 << 20], u[200 << 20];",
        "char t[300 << 20] = {1};",
    ],
)
@pytest.mark.linux
def test_static_data_past_the_limit_is_refused_before_it_takes_memory(data):
    source = f"{HEADER}{data} DS_JIT_KERNEL k(int64_t i) {{ t[i] += 1; }}"
    python(f"""
        import sys
        sys.modules["torch"] = None
        import ds_jit, pytest
        with pytest.raises(ds_jit.CompileError, match="limit (is|of) 256 MiB"):
            ds_jit.Program({source!r}).kernel("k")[1]()
        (peak,) = (line for line in open("/proc/self/status") if line.startswith("VmHWM"))
        assert int(peak.split()[1]) < 150_000""")


def test_static_data_within_the_limit_works():
    x = torch.tensor([(100 << 20) - 1])
    kernel("int64_t* x", "x[i] = ++t[x[i]];", before="char t[100 << 20];")[1](x)
    assert x == 1
