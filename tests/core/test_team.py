"""Row-wise loops and reductions with ds_jit::team."""

import itertools
import math
import re

import pytest
import torch

import ds_jit
from support import HEADER, python, stored_binaries

PROGRAM = ds_jit.Program(f"""{HEADER}
template <class T>
DS_JIT_KERNEL summarize(ds_jit::team team, ds_jit::view<const T, 2> x, ds_jit::view<double, 2> y) {{
  const auto value = [&](int64_t j) {{ return x(team.index(), j); }};
  const int64_t n = x.size(1);
  const double results[]{{double(team.sum(n, value)), double(team.max(n, value)),
      double(team.min(n, value)), double(team.sum(n, [&](int64_t j) {{ return value(j) > 0; }}))}};
  team.for_each(4, [&](int64_t j) {{ y(team.index(), j) += results[j]; }});
}}
DS_JIT_KERNEL reverse(ds_jit::team team, int64_t n, const float* x, float* scratch, float* y) {{
  const int64_t row = team.index() * n;
  const float first = x[row];
  team.for_each(n, [&](int64_t j) {{ scratch[row + j] = x[row + j] - first; }});
  team.for_each(n, [&](int64_t j) {{ y[row + j] = scratch[row + n - 1 - j]; }});
}}""")
WIDTHS = [1, 2, 31, 32, 33, 63, 64, 65, 255, 256, 257, 1023, 2047, 2048, 2049, 5500, 16_385, 36_900]


def summary_of(x):
    name = "summarize" if x.is_floating_point() else f"summarize<int{8 * x.itemsize}_t>"
    y = torch.zeros(len(x), 4, dtype=torch.float64, device=x.device)
    PROGRAM.kernel(name)[len(x)](x, y)
    return y


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int8", "int64"])
def test_sums_and_extremes_of_rows(dtype, device):
    for width in WIDTHS:
        wide = torch.randn(5, width + 1).mul(20).to(device, getattr(torch, dtype))
        for x in (wide[:, 1:], wide.T.contiguous().T, -wide.abs()):
            exact = x.double()
            parts = [exact.sum(1), exact.amax(1), exact.amin(1), (exact > 0).double().sum(1)]
            actual = summary_of(x)
            assert torch.equal(actual[:, 1:], torch.stack(parts[1:], 1))
            assert ((actual[:, 0] - parts[0]).abs() <= 2e-6 * exact.abs().sum(1)).all()


def test_empty_rows_and_nans(device):
    assert summary_of(torch.zeros(1, 0, device=device)).tolist() == [[0, -math.inf, math.inf, 0]]
    assert summary_of(torch.zeros(0, 5, device=device)).tolist() == []
    ((total, *others),) = summary_of(torch.tensor([[math.nan, 1, -2]], device=device)).tolist()
    assert math.isnan(total)
    assert others == [1, -2, 1]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (70_000, 3), (9, 5000)], ids=str)
def test_a_loop_sees_what_the_one_before_wrote(shape, in_place, device):
    x, scratch, y = torch.randn(3, *shape, device=device)
    expected = (x - x[:, :1]).flip(1)
    PROGRAM.kernel("reverse")[shape[0]](shape[1], x, x if in_place else scratch, y)
    assert torch.equal(y, expected)


ROWS = ds_jit.Program(f"""{HEADER}
template <class T, class U>
DS_JIT_KERNEL scale(ds_jit::team team, ds_jit::view<const T, 2> x, ds_jit::span<const U> weight,
                    ds_jit::view<T, 2> y, ds_jit::view<double, 2> found) {{
  const int64_t row = team.index(), n = weight.size();
  const T* own = x.data() + row * x.stride(0);
  const auto product = [](auto a, auto b) {{ return a * b; }};
  const double results[]{{double(team.sum(n, product, own, weight.data())),
      double(team.max(n, [](T a) {{ return a; }}, own)),
      double(team.min(n, product, own, weight.data()))}};
  team.transform(3, &found(row, 0), [](double a) {{ return a; }}, results);
  team.transform(n, y.data() + row * y.stride(0), product, own, weight.data());
}}""")
NAMES = {"float16": "ds_jit::half", "bfloat16": "ds_jit::bfloat16", "float32": "float"}
NAMES |= {"float64": "double", "int8": "int8_t"}


@pytest.mark.parametrize(
    "dtypes", [*((name, name) for name in NAMES), ("bfloat16", "float32")], ids="-".join
)
def test_loops_over_the_elements_of_rows(dtypes, device):
    """The values are small integers, so that every order of summing is exact."""
    kernel = ROWS.kernel(f"scale<{', '.join(NAMES[name] for name in dtypes)}>")
    dtype, of_weight = (getattr(torch, name) for name in dtypes)
    for width, gap, in_place in itertools.product([7, 8, 16, 17, *WIDTHS], (0, 1), (False, True)):
        x = torch.randint(-9, 9, (5, width + gap), device=device).to(dtype)[:, gap:]
        weight = torch.randint(-3, 3, (width,), device=device).to(of_weight)
        y = x if in_place else torch.full_like(x, 99)
        products = x.double() * weight.double()
        expected = torch.stack([products.sum(1), x.double().amax(1), products.amin(1)], 1)
        found = torch.zeros_like(expected)
        kernel[5](x, weight, y, found)
        assert torch.equal(found, expected)
        assert torch.equal(y.double(), products)


@pytest.mark.gpu
@pytest.mark.parametrize("place", ["__shared__", ""], ids=["shared", "local"])
def test_rows_may_lie_outside_tensors(place):
    kernel = ds_jit.Program(f"""{HEADER}
DS_JIT_KERNEL negate_twice(ds_jit::team team, const float* x, float* y) {{
  alignas(16) {place} float kept[64];
  team.transform(64, kept, [](float a) {{ return 1 - a; }}, x + 64 * team.index());
  team.transform(64, y + 64 * team.index(), [](float a) {{ return -a; }}, kept);
}}""").kernel("negate_twice")
    x = torch.arange(192.0, device="cuda")
    y = torch.zeros_like(x)
    kernel[3](x, y)
    assert torch.equal(y, x - 1)


CENTRE_SOURCE = f"""{HEADER}
DS_JIT_KERNEL centre(ds_jit::team team, int64_t n, int64_t step, const float* x, float* y) {{
  x += team.index() * step, y += team.index() * n;
  const auto value = [](float v) {{ return v; }};
  const float middle = (team.max(n, value, x) + team.min(n, value, x)) / 2;
  team.transform(n, y, [&](float v) {{ return v - middle; }}, x);
}}"""
CENTRE = ds_jit.Program(CENTRE_SOURCE).kernel("centre")


@pytest.mark.gpu
@pytest.mark.parametrize("width", [4, 1001, 1024, 32_768, 32_772])
def test_teams_that_read_ahead(width):
    """There are more rows than a team reads ahead."""
    rows = 2**24 // width
    memory = torch.randn(rows * width + 1, device="cuda")
    for start, step in itertools.product((0, 1), (width, 0)):
        x = memory[start:].as_strided((rows, width), (step, 1))
        y = torch.zeros(rows, width, device="cuda")
        CENTRE[rows](width, step, memory[start : start + rows * width], y)
        assert torch.equal(y, x - (x.amax(1, True) + x.amin(1, True)) / 2)


def test_a_row_without_aliases_is_loaded_as_constant(cache):
    """Only such loads are issued before earlier stores, which makes up to a tenth of the speed."""
    centre = f"ds_jit.Program({CENTRE_SOURCE!r}).kernel('centre')"
    python(f"import ds_jit; {centre}.compile(arch='9.0+PTX')")
    assert any(b"ld.global.nc.v4" in binary for binary in stored_binaries(cache))


def test_loops_over_rows_keep_a_whole_block():
    for kernel in (ROWS.kernel("scale<ds_jit::bfloat16, float>"), CENTRE):
        (binary,) = kernel.compile(arch="9.0")
        assert binary["shared_bytes"] > 0


NESTED = ds_jit.Program(f"""{HEADER}
float sum_of(ds_jit::team team, const float* x, int64_t n) {{
  return team.sum(n, [&](int64_t j) {{ return x[j]; }});
}}
DS_JIT_KERNEL running(ds_jit::team team, int64_t n, const float* x, float* y) {{
  const float top = team.max(n, [=](int64_t j) {{ return sum_of(team, x, j + 1); }});
  team.for_each(n, [&](int64_t j) {{ team.for_each(j + 1, [&](int64_t k) {{ y[j] += x[k]; }}); }});
  team.for_each(n, [&](int64_t j) {{ y[j] -= top; }});
}}""").kernel("running")


@pytest.mark.parametrize("width", [1, 37, 700])
def test_a_loop_inside_another(width, device):
    x, y = torch.randint(-9, 9, (width,), device=device).float(), torch.zeros(width, device=device)
    NESTED[1](width, x, y)
    assert torch.equal(y, x.cumsum(0) - x.cumsum(0).max())


def test_teams_compile_for_gpus_without_spills():
    summarize = PROGRAM.kernel("summarize", dtypes=["bfloat16", "float64"])
    binaries = [*summarize.compile(arch="7.5,9.0"), *PROGRAM.kernel("reverse").compile(arch="9.0")]
    assert [binary["shared_bytes"] > 0 for binary in binaries] == [True] * 4 + [False]
    assert binaries[-1]["local_bytes"] == NESTED.compile(arch="9.0")[0]["local_bytes"] == 0


# Statements for the middle of row_sums.
SUM = "team.sum(n, [&](int64_t j) { return x[j]; })"
BY_ONE_THREAD = {
    "adds": f"y[row] += {SUM};",
    "adds_atomically": f"ds_jit::atomic_add(y + row, {SUM});",
    "adds_in_a_helper": f"add_to(y + row, {SUM});",
    "counts_in_a_variable": f"ds_jit::atomic_add(&calls, 1); total = {SUM};",
    "gathers_in_a_local": "team.for_each(n, [&](int64_t j) { total += x[j]; });",
    "gathers_through_a_lambda": """const auto add = [&](float value) { total += value; };
        team.for_each(n, [&](int64_t j) { add(x[j]); });""",
    "keeps_the_last": """int64_t last = -1;
        total = team.sum(n, [&](int64_t j) { const bool next = j == last + 1; last = j;
                                             return next * x[j]; });""",
    "fills_a_local_array": """float parts[4]{};
        team.for_each(n, [&](int64_t j) { parts[j % 4] += x[j]; });
        total = parts[0] + parts[1] + parts[2] + parts[3];""",
    "hands_an_array_to_the_next_loop": """float kept[700];
        team.for_each(n, [&](int64_t j) { kept[j] = x[j]; });
        total = team.sum(n, [&](int64_t j) { return kept[n - 1 - j]; });""",
    "gathers_in_a_helper": "team.for_each(n, [&](int64_t j) { add_to(&total, x[j]); });",
    "sets_a_flag": f"""bool is_set = false;
        team.for_each(n, [&](int64_t j) {{ if (j == 5) is_set = true; }});
        total = is_set * {SUM};""",
    "counts_the_calls": f"""int64_t count = 0;
        team.for_each(n, [&](int64_t) {{ ++count; }});
        total = count / n * {SUM};""",
    "starts_from_no_value": """float last;
        total = team.sum(n + 1, [&](int64_t j) { const float seen = j > 0 ? last : 0;
                                                 last = x[j % n]; return seen; });""",
    "adds_only_on_a_gpu": f"""
        #ifdef __CUDA_ARCH__
        y[row] += {SUM};
        #else
        total = {SUM};
        #endif""",
    "adds_in_assembly": f"""total = {SUM};
        #ifdef __CUDACC__
        asm volatile("{{ red.add.f32 [%0], %1; }}" :: "l"(y + row), "f"(total)); total = 0;
        #endif""",
}
BY_A_BLOCK = {
    "sums": f"total = {SUM};",
    "reads_a_local_array": """float signs[4];
        for (int i = 0; i < 4; ++i) signs[(i + n) % 4] = sin(total) + 1;
        total = team.sum(n, [&](int64_t j) { return signs[j % 4] * x[j]; });""",
    "has_an_array_in_its_loop": """total = team.sum(n, [&](int64_t j) {
        float both[2]{}; both[j % 2] = x[j]; return both[0] + both[1]; });""",
    "loops_in_a_loop": """for (int64_t at = 0; at < n; at += 100) {
        total += team.sum(min(n - at, int64_t{100}), [&](int64_t j) { return x[at + j]; }); }""",
    "gathers_in_an_inner_loop": """total = team.sum(n, [&](int64_t j) { float own = 0;
        team.for_each(j + 1, [&](int64_t k) { own += k == j ? x[k] : 0; }); return own; });""",
    "has_functions_of_every_kind": """const auto one = [](auto v) {
            return round(sin(v) * sin(v) + cos(v) * cos(v) + pow(v * v + 1, v) * 0 + erf(v) * 0); };
        const double first = one(double(x[0])) * one(x[0]);
        total = team.sum(n, [&](int64_t j) {
            return x[j] * first * one(x[j]) * one(x[j] * 1.0); });""",
    "prints_in_its_loops": f"""
        team.for_each(n, [&](int64_t j) {{ if (n < 0) printf("%f", x[j]); }});
        team.for_each(1, [&](int64_t) {{ if (n < 0) printf("%d", int(row)); }});
        total = {SUM};""",
    "branches_in_its_loop": """total = team.sum(n, [&](int64_t j) {
        for (int64_t k = j % 3; k < n; k += 3) {
          switch (k - j) { case 0: return x[k]; case 3: return 1 / x[k]; case 6: break; } }
        return 0.0F; });""",
    "calls_a_helper_in_its_loop": f"""team.for_each(1, [&](int64_t) {{ add_to(y + row, 0); }});
        total = twice({SUM}) / 2;""",
}


def row_sums(statements, includes="", **options):
    source = f"""{HEADER}
        {includes}
        __device__ int calls;
        __attribute__((noinline)) void add_to(float* y, float value) {{ *y += value; }}
        __attribute__((noinline)) float twice(float value) {{ return 2 * value; }}
        DS_JIT_KERNEL sums(ds_jit::team team, int64_t n, const float* x, float* y) {{
          const int64_t row = team.index();
          x += row * n;
          float total = 0;
          {statements}
          team.for_each(1, [&](int64_t) {{ y[row] += total; }});
        }}"""
    return ds_jit.Program(source, **options).kernel("sums")


@pytest.mark.parametrize("name", [*BY_ONE_THREAD, *BY_A_BLOCK])
def test_the_code_outside_the_loops_takes_effect_once(name, device):
    x, y = torch.randint(-9, 9, (300, 700), device=device).float(), torch.ones(300, device=device)
    row_sums({**BY_ONE_THREAD, **BY_A_BLOCK}[name])[len(x)](x.size(1), x, y)
    assert torch.equal(y, x.sum(1) + 1)


@pytest.mark.parametrize("name", [*BY_ONE_THREAD, *BY_A_BLOCK])
def test_a_team_is_one_thread_only_where_a_block_would_be_wrong(name):
    # NVRTC has another optimiser from sm_100 on.
    arch = "9.0" if name == "has_functions_of_every_kind" else "9.0,12.0"  # It takes long there.
    for binary in row_sums({**BY_ONE_THREAD, **BY_A_BLOCK}[name]).compile(arch=arch):
        assert (binary["shared_bytes"] == 0) == (name in BY_ONE_THREAD)


@pytest.mark.parametrize(("target", "is_a_block"), [("total", True), ("y[row]", False)])
def test_a_kernel_that_only_a_gpu_compiles(target, is_a_block):
    rounded = "team.sum(n, [&](int64_t j) { return __half2float(hexp(__float2half(x[j]))); });"
    kernel = row_sums(f"assert(n > 0); {target} += {rounded}", "#include <cuda_fp16.h>")
    assert (kernel.compile(arch="9.0")[0]["shared_bytes"] > 0) == is_a_block


@pytest.mark.parametrize("value", ["threadIdx.x", "__shfl_xor_sync(~0U, x[0], 1)"])
def test_one_thread_does_not_stand_in_for_threads_that_the_kernel_names(value):
    (binary,) = row_sums(f"total = {value} * {SUM};").compile(arch="9.0")
    assert binary["shared_bytes"] > 0
    with pytest.raises(ds_jit.CompileError, match=r"threadIdx.*outside the team's.*__global__"):
        row_sums(f"y[row] += {value};").compile(arch="9.0")


def test_the_threads_of_another_kernel_do_not_count():
    other = 'extern "C" __global__ void other(int* x) { x[threadIdx.x] = 1; }'
    (binary,) = row_sums(f"y[row] += {SUM};", other).compile(arch="9.0")
    assert binary["shared_bytes"] == 0


def test_a_warning_names_the_remedy(cache):
    source = HEADER + "DS_JIT_KERNEL count(ds_jit::team, int* total) { ++*total; }"
    said = python(f"import ds_jit; ds_jit.Program({source!r}).kernel('count').compile(arch='9.0')")
    assert re.search(r"one thread for each team.* team\.for_each\(1, ", said.stderr)


def test_nvrtcs_options_and_the_bounds_checks_do_not_change_that():
    options = ["--use_fast_math", "-lineinfo", "--std=c++17", "-DSUM=sum", "--define-macro=ONE=1"]
    total = "team.SUM(ds_jit::span(&n, ONE)[0], [&](int64_t j) { return x[j]; });"
    for target, is_a_block in (("total", True), ("y[row]", False)):
        kernel = row_sums(f"{target} += {total}", options=options, debug=True)
        (binary,) = kernel.compile(arch="9.0")
        assert (binary["shared_bytes"] > 0) == is_a_block
