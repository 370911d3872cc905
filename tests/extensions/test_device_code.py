"""An extension's kernels: compiling them, and what they give on a GPU."""

import os
import re
from pathlib import Path

import pytest
import torch

import ds_jit
from ds_jit import cpp_extension
from extension_kernels import compile_kernels

SOURCE = Path(__file__).with_name("sources") / "kernels.cu"

pytestmark = pytest.mark.xdist_group("device_code")


@pytest.fixture(scope="module")
def m():
    return cpp_extension.load("device_code", SOURCE)


def load(text, *flags):
    arguments = {"is_python_module": False, "no_implicit_headers": True}
    return cpp_extension.load_inline("a", "", text, extra_cuda_cflags=flags, **arguments)


def ptx_of(text):
    """That of each module which has kernels."""
    loaded, cache = load(text), Path(os.environ["DS_JIT_CACHE_DIR"])
    compile_kernels(loaded, "8.0+PTX")
    jobs = loaded.__ds_jit_extension__.jobs()
    files = [file for job in jobs for file in cache.rglob(f"{job.key()}+compute_80+*")]
    entries = (re.search(rb"(?s)\.entry.*?ret;", file.read_bytes()) for file in files)
    return [entry[0].decode() for entry in entries if entry]


def test_every_kernel_that_the_host_names_compiles(m):
    assert [re.split(r"[(,]", name)[0] for name in compile_kernels(m)] == [
        *("activate<c10::Half", "activate<double", "activate<float", "fill", "fill", "filter"),
        *("read_calls", "shared module", "sum_into<c10::BFloat16>", "sum_into<float>"),
    ]


@pytest.mark.slow
def test_atens_helpers_curand_and_cub_compile():
    names = compile_kernels(
        load("""
        #include <torch/types.h>
        #include <ATen/cuda/detail/KernelUtils.h>
        #include <ATen/cuda/detail/IndexUtils.cuh>
        #include <cub/block/block_reduce.cuh>
        #include <curand_kernel.h>
        using namespace at::cuda::detail;
        struct Draw { __device__ float operator()(curandState* s) { return curand(s); } };
        template <class F> __global__ void k(TensorInfo<float, int> y, curandState* states) {
          __shared__ cub::BlockReduce<float, 128>::TempStorage storage;
          const float sum = cub::BlockReduce<float, 128>(storage).Sum(F()(states + threadIdx.x));
          CUDA_KERNEL_LOOP(i, 9) y.data[IndexToOffset<float, int, -1>::get(i, y)] = sum;
        }
        void f(at::Tensor y) {
          k<Draw><<<GET_BLOCKS(9), 128>>>(getTensorInfo<float, int>(y), nullptr);
        }""")
    )
    assert any(name.startswith("k<Draw>(") for name in names)


@pytest.mark.parametrize(
    ("body", "accesses"),
    [
        ("auto v = ((float4*)p)[n]; v.x += n; *(float4*)p = v;", "ld.global.v4 st.global.v4"),
        (
            "__shared__ short s[64]; *(int4*)&s[n] = *(int4*)p; __syncthreads(); *p = s[n / 2];",
            "ld.global.v4 st.shared.v4 ld.shared.b16 st.global.b8",
        ),
        (
            "extern __shared__ char s[]; ((int*)(s + n))[n] = n;",
            "st.shared.b32",
        ),
        (
            "__shared__ short s[4][64]; short r[8]; *(int4*)r = *(int4*)p;"
            "((int4*)s[n])[n] = ((int4*)r)[0]; __syncthreads(); *p = s[n][n];",
            "ld.global.v4 st.shared.v4 ld.shared.b16 st.global.b8",
        ),
        (  # Nothing promises that this address is a multiple of 8.
            "struct Two { int a, b; }; struct alignas(8) Holder { Two two; };"
            "extern __shared__ int s[]; *(Two*)&s[n] = ((Holder*)p)->two;",
            "ld.global.v2 st.shared.b32 st.shared.b32",
        ),
        (
            "short r[8]; *(int4*)r = *(int4*)p; int sum = n;"
            'for (short x : r) asm("mad.wide.s16 %0, %1, %1, %0;" : "+r"(sum) : "h"(x));'
            "*p = sum;",
            "ld.global.v4 st.global.b8",
        ),
    ],
    ids=[
        "vector",
        "shared vector",
        "shared number",
        "shared row",
        "no vector",
        "elements for assembly",
    ],
)
def test_an_access_is_as_wide_as_its_type_allows(body, accesses):
    (ptx,) = ptx_of(f"__global__ void k(char* p, int n) {{ {body} }}")
    assert re.findall(r"\b(?:ld|st)\.(?:global|shared|local)\.\w+", ptx) == accesses.split()


def test_what_lies_between_two_branches_is_not_copied_into_them():
    """A warp's lanes would then no longer run it together."""
    source = """
        __global__ void k(float* sum, float x) {
          __shared__ float shared;
          if (threadIdx.x == 0) shared = 0;
          atomicAdd(&shared, x);
          if (threadIdx.x == 0) *sum = shared;
        }"""
    assert ptx_of(source)[0].count("atom.shared") == 1


def test_structures_are_passed_by_value_without_a_copy_on_the_stack():
    source = """
        struct Table { int* rows[64]; };
        __device__ int* row(const Table table, int n) { return table.rows[n]; }
        __global__ void k(const Table table, int n) { *row(table, n) = 1; }"""
    assert ".local" not in ptx_of(source)[0]


def test_any_byte_but_zero_is_a_true_bool():
    (ptx,) = ptx_of("__global__ void k(bool* p, int* n) { *n = *p ? 5 : 7; }")
    assert "setp" in ptx
    assert "and." not in ptx


def test_a_kernel_may_call_what_only_the_gpu_has():
    source = """
        #ifdef __CUDA_ARCH__
        __device__ void add(float* sum, float term) { atomicAdd(sum, term); }
        #endif
        template <class T> __global__ void k(T* x, char = '}') {  // }
        #if 1
          if (x) { add(x, x[0]); }
        #endif
        }
        template <class T> __global__ void uneven(T* x) {
        #if 1
          if (x) {
        #else
          if (!x) {
        #endif
          }
        }
        void f(float* x) { k<<<1, 1>>>(x), uneven<<<1, 1>>>(x); }"""
    assert len(compile_kernels(load(source))) == 3
    with pytest.raises(ds_jit.CompileError, match=r"(?s)cuda.cu:7:.*undeclared .*'sub'"):
        load(source.replace("add(x", "sub(x"))


@pytest.mark.parametrize(
    ("use", "modules"), [("*out = f(*out);", 2), ("*(void**)out = (void*)f; f(1);", 1)]
)
def test_kernels_share_a_module_only_if_a_function_can_pass_between_them(use, modules):
    source = f"""
        __device__ int twice(int x) {{ return 2 * x; }}
        __device__ void apply(int* out, int f(int)) {{ {use} }}
        __global__ void first(int* out) {{ apply(out, twice); }}
        __global__ void second(int* out) {{ apply(out + 1, twice); }}"""
    assert len(ptx_of(source)) == modules


def test_hoppers_own_instructions_need_the_flag_that_nvcc_needs():
    source = '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }'
    assert "k()" in compile_kernels(load(source, "-gencode=arch=compute_90a,code=sm_90a"), "9.0")
    with pytest.raises(ds_jit.CompileError, match=r"(?s)k\(\) in cuda.cu .*wgmma.*not supported"):
        compile_kernels(load(source), "9.0")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("#define BODY nope();\n__global__ void k() {\n BODY }", r"cuda\.cu:3:.* 'nope'"),
        (
            "__global__ void k() {\n#ifdef __CUDA_ARCH__\n nope();\n#endif\n}",
            r"(?s)does not compile for sm_.*cuda\.cu:3:.* 'nope'",
        ),
        ("__device__ int absent();\n__global__ void k(int* x) { *x = absent(); }", "absent"),
    ],
    ids=["on both sides", "on the device alone", "an undefined function"],
)
def test_an_error_in_device_code_is_raised_by_every_load(source, message):
    for _ in range(2):
        with pytest.raises(ds_jit.CompileError, match=message):
            load(source)


def test_relocatable_files_are_linked_into_one_module(tmp_path):
    texts = {
        "a.cu": "extern __device__ int step; __device__ int next(int); static __device__ int own;"
        "__global__ void first(int* x) { *x = next(step) + own++; }",
        "b.cu": "__device__ int step = 2; static __device__ int own;"
        "__device__ int next(int x) { return x + 1; } __global__ void second() { ++own; }",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    arguments = {"extra_cuda_cflags": ["-rdc=true"], "is_python_module": False}
    both = cpp_extension.load("a", [tmp_path / "a.cu", tmp_path / "b.cu"], **arguments)
    assert compile_kernels(both) == ["shared module"]
    with pytest.raises(ds_jit.CompileError, match="Unresolved extern"):
        cpp_extension.load("a", tmp_path / "a.cu", **arguments)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("count", [0, 1, 127, 128, 129])
def test_a_template_kernel_takes_accessors_and_structs(m, dtype, count):
    x = torch.randn(2 * count, device="cuda", dtype=dtype)[::2]
    expected = (x.float() * count - 3).relu().to(dtype)
    torch.testing.assert_close(m.activated(x, -3), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.gpu
def test_overloads_function_pointers_and_the_runtime(m):
    for dtype in (torch.float32, torch.bfloat16):
        assert m.summed(torch.ones(200, device="cuda", dtype=dtype)).item() == 200
    for dtype, value in ((torch.float16, 2), (torch.int64, 1 << 40)):
        y = torch.zeros(3, device="cuda", dtype=dtype)
        m.filled(y, 3)
        assert y.tolist() == 3 * [value]
    assert m.multiprocessors() == torch.cuda.get_device_properties(0).multi_processor_count


@pytest.mark.gpu
def test_a_guard_chooses_torchs_gpu_and_stream_and_refuses_a_gpu_that_is_not_there(m):
    last, before = torch.cuda.device_count() - 1, torch.cuda.current_device()
    with pytest.raises(RuntimeError, match="invalid device"):
        m.place_under_guard(last + 1)
    assert m.place_under_guard(last) == (last, torch.cuda.current_stream(last).cuda_stream)
    assert torch.cuda.current_device() == before
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        assert m.place_under_guard(before) == (before, stream.cuda_stream)


@pytest.mark.gpu
def test_kernels_share_variables_and_a_graph_captures_them_and_cublas(m):
    a, b = torch.randn(2, 64, 64, device="cuda").half()
    y, weights = torch.ones(4, device="cuda"), torch.arange(4.0, device="cuda")
    before = m.filtered(y, weights).item()
    torch.testing.assert_close(m.product(a, b), a @ b)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        count, c = m.filtered(y, None), m.product(a, b)
    a.normal_()
    graph.replay()
    graph.replay()
    assert (count.item(), y.tolist()) == (before + 2, [0, 1, 8, 27])
    torch.testing.assert_close(c, a @ b)
