"""An extension's kernels: splitting a .cu file, compiling its kernels, and launching them."""

import re
import sys
from pathlib import Path

import pytest
import torch

import ds_jit
from ds_jit import _core, _installation, cpp_extension
from support import CHECKOUT, printed_json, python

SOURCE = Path(__file__).with_name("sources") / "kernels.cu"
STAND_IN = CHECKOUT / "build/native/tests/libcuda.so.1"

pytestmark = pytest.mark.xdist_group("device_code")


@pytest.fixture(scope="module")
def m():
    return cpp_extension.load("device_code", SOURCE)


def compile_kernels(module, arch="8.6"):
    """The names of its kernels, once each has compiled."""
    jobs = [job for job in module.__ds_jit_extension__.jobs() if job.is_for_gpu]
    tasks = _core.plan([], [], jobs, [], _core.gpus(arch))[0]
    work = _core.Prewarm(tasks, None)
    for task in range(len(tasks)):
        work.run(task)
    return sorted(job.kernel for job in jobs)


def kernels_of(text):
    arguments = {"is_python_module": False, "no_implicit_headers": True}
    return compile_kernels(cpp_extension.load_inline("a", "", text, **arguments))


def test_every_kernel_that_the_host_names_compiles(m):
    assert [re.split(r"[(,]", name)[0] for name in compile_kernels(m)] == [
        *("activate<c10::Half", "activate<double", "activate<float", "ds_jit_variables"),
        *("fill", "fill", "filter", "read_calls", "sum_into<c10::BFloat16>", "sum_into<float>"),
    ]


def test_types_have_one_layout_in_both_halves():
    layouts = """
        static_assert(sizeof(Packed) == 5 && sizeof(Pushed) == 5 && sizeof(long) == 8);
        static_assert(alignof(Before) == 16 && alignof(After) == 32 && alignof(double2) == 16);
        static_assert(alignof(Unmoved) == 1);
        static_assert(sizeof(Mixed) == 32 && offsetof(Pushed, b) == 1 && (1L << 40) > 0);"""
    assert kernels_of(f"""
        typedef struct {{ char a; int b; }} __attribute__((packed)) Packed;
        #pragma pack(push, 1)
        struct Pushed {{ char a; int b; }};
        #pragma pack(pop)
        struct __align__(16) Before {{ char a; }};
        struct After {{ char a; }} __attribute__((aligned(32)));
        __align__(8) struct Unmoved {{ char a; }};
        struct Mixed {{ float3 a; half2 b; unsigned long c; int64_t d; }};
        {layouts}
        __global__ void k() {{ {layouts} }}""") == ["k()"]


def test_atens_helpers_and_a_type_that_only_the_launch_names():
    sizes = "static_assert(sizeof(curandState) == 48 && sizeof(curandStatePhilox4_32_10) == 64);"
    (name,) = kernels_of(f"""
        #include <ATen/cuda/detail/KernelUtils.h>
        #include <curand_kernel.h>
        using namespace at::cuda::detail;
        struct Draw {{ __device__ float operator()(curandState* s) {{ return curand(s); }} }};
        template <class F> __global__ void k(TensorInfo<float, int> y, curandState* states) {{
          {sizes}
          CUDA_KERNEL_LOOP(i, 9) y.data[IndexToOffset<float, int, -1>::get(i, y)] = F()(states + i);
        }}
        void f(at::Tensor y) {{
          {sizes}
          k<Draw><<<GET_BLOCKS(9), CUDA_NUM_THREADS>>>(getTensorInfo<float, int>(y), nullptr);
        }}""")
    assert name.startswith("k<Draw>(")


@pytest.mark.parametrize(
    "rest",
    [
        # CCCL defines this name too, so it compiles only without CCCL.
        "namespace cuda { constexpr int atomic = 1; } __device__ int f() { return cuda::atomic; }",
        """namespace cuda { constexpr int atomic = 1; }
        constexpr float kLeast = -std::numeric_limits<float>::infinity();
        __device__ bool f() {
          static_assert(kLeast < -FLT_MAX && std::numeric_limits<float>::max() == FLT_MAX);
          static_assert(std::numeric_limits<int64_t>::min() == INT64_MIN);
          return cuda::atomic;
        }""",
        "__device__ int f() { return std::numeric_limits<float>::max_exponent; }",
        "__device__ bool f() { return std::pair<int, int>(1, 2) < std::pair<int, int>(2, 1); }",
        "__device__ int f() { return cuda::atomic<int>(1).load(); }",
    ],
    ids=[
        "left out",
        "left out for limits",
        "for a rare limit",
        "for a pair's operator",
        "through cooperative groups",
    ],
)
def test_cccl_is_included_only_for_a_kernel_that_needs_it(rest):
    (name,) = kernels_of(f"""
        #include <cooperative_groups.h>
        #include <curand_kernel.h>
        {rest}
        __global__ void k(float* x, std::pair<uint64_t, uint64_t> seed) {{
          curandStatePhilox4_32_10_t state;
          const auto thread = cooperative_groups::this_grid().thread_rank();
          curand_init(seed.first, thread, seed.second, &state);
          *x = curand_uniform(&state) + f();
        }}""")
    assert name.startswith("k(float*, std::pair<")


def test_a_kernel_may_use_cub_and_the_standard_librarys_small_types():
    (name,) = kernels_of("""
        #include <torch/types.h>
        #include <cub/block/block_reduce.cuh>
        template <int N> __global__ void k(float* x, std::array<int, 2> a) {
          __shared__ typename cub::BlockReduce<float, N>::TempStorage storage;
          const auto [p, q] = std::make_tuple(a[0], a[1]);
          *x = cub::BlockReduce<float, N>(storage).Sum(x[threadIdx.x]) + p + q;
        }
        void f() { k<128><<<1, 128>>>(nullptr, {1, 2}); }""")
    assert name == "k<128>(float*, std::array<int, 2ul>)"


def test_host_and_device_declarations_are_told_apart():
    source = r"""
        #include <vector>
        namespace outer::inner { inline namespace v1 {
        const int kParenthesised(4), kSecond = kParenthesised < 5 ? 1 : 2;
        const char* const kBraces = R"x(}{")x";
        enum { kFirst = '}', kLast = 1'000 };
        typedef float (*Unary)(float);
        std::vector<int> count = {1, 2};
        auto on_host = [](int a) { return a + count.size(); };
        template <int N, bool Small = (N < 8), class = std::enable_if_t<N < 99>> struct Tile;
        template <int N> struct Tile<N, true> {
          Tile() = default;
          explicit Tile(const std::vector<int>& from) : first{from[0]}, rest(from[1]) {}
          __device__ int operator[](int i) const { return i ? __popc(rest) : first; }
          __device__ int twice() const;
          friend __device__ bool operator<(Tile a, Tile b) { return __clz(a.first) < b.first; }
          static constexpr int size() { return N; }
         private:
          int first, rest;
        };
        template <int N> __device__ int Tile<N, true>::twice() const { return __ffs(first); }
        struct Counter { int value; } __device__ counter;
        __device__ __noinline__ float halve(float x) { return __fdividef(x, 2); }
        __host__ __device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, 0, 0}; }
        int checked(int a) try { return count.at(a); } catch (...) { return 0; }
        } }
        using namespace outer::inner;
        extern "C" { __global__ void plain(float3* x) { *x = *x + *x; ++counter.value; } }
        template <class T, int N> __global__ void tiled(Tile<N> tile, T* y) {
          const Unary f = halve;
          int count = tile[kSecond] + tile.twice() + (tile < tile) + tile.size() + kFirst;
          __asm__ __volatile__("" : "+r"(count));
          *y = f(count) + INFINITY + FLT_MAX + std::exp(1.f) + min(count, kLast);
        }
        template <> __global__ void tiled<size_t, 2>(Tile<2>, size_t* y) { *y = SIZE_MAX; }
        template __global__ void tiled<char, 1>(Tile<1>, char*);
        template <class T> __global__ void never_named() { T::is_no_kernel(); }
        void launch(uint64_t* y) { tiled<<<1, 1>>>(Tile<3>(count), y); }
        """
    names = [name.partition("(")[0] for name in kernels_of(source)]
    assert names == [
        *("ds_jit_variables", "plain", "tiled<char, 1>"),
        *("tiled<unsigned long, 2>", "tiled<unsigned long, 3>"),
    ]


@pytest.mark.parametrize(
    "variable",
    [
        "static __device__ int v",
        "namespace { __device__ inline const int* v; }",
        "int __device__ v",
    ],
)
def test_a_variable_that_only_kernels_use_is_still_shared(variable):
    source = f"{variable};\n__global__ void k() {{ ++v; }}"
    assert kernels_of(source) == ["ds_jit_variables()", "k()"]


@pytest.mark.parametrize(
    "source",
    ["template <class T> __device__ T v;", "__device__ int f() { static int n = 0; return ++n; }"],
)
def test_a_variable_that_could_not_be_shared_is_refused(source):
    with pytest.raises(ds_jit.CompileError, match=r"cuda\.cu:1: .*make it a plain __device__"):
        kernels_of(source)


def test_an_error_in_a_kernel_names_its_line():
    with pytest.raises(ds_jit.CompileError, match=r'cuda\.cu\(3\): error: identifier "nope"'):
        kernels_of("#define BODY nope();\n__global__ void k() {\n BODY }")


def test_drawing_from_curand_on_the_host_is_refused():
    source = """#include <curand.h>
        void f(curandGenerator_t g, float* x) { curandGenerateUniform(g, x, 1); }"""
    with pytest.raises(ds_jit.CompileError, match="undeclared identifier 'curandGenerateUniform'"):
        kernels_of(source)


def test_the_numbers_of_cudas_enums_are_nvidias():
    folder = _installation.cuda_header_folders(13)
    if not folder or not (folder[0] / "cublas_api.h").exists():
        pytest.skip("needs the headers of CUDA 13 and its cuBLAS")
    names = ["driver_types.h", "library_types.h", "cublas_api.h", "curand.h"]
    theirs = "".join((folder[0] / name).read_text() for name in names)
    headers = CHECKOUT / "kernels_src/extension/ds_jit/extension"
    ours = "".join(
        (headers / f"{name}.h").read_text() for name in ("cuda_constants", "cublas", "curand")
    )

    def numbers_in(text):
        found = re.findall(r"\b((?:cuda|CUDA_|CUBLAS_|CURAND_)\w+)\s*[= ]\s*(-?\d\w*)", text)
        return {name: int(number.rstrip("uU"), 0) for name, number in reversed(found)}

    assert len(numbers_in(ours)) > 90
    assert numbers_in(ours).items() <= numbers_in(theirs).items()


@pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available() or not STAND_IN.exists(),
    reason="needs the stand-in driver that `make test` builds, and no real one",
)
def test_launches_reach_the_driver_with_their_arguments(m):
    script = f"""
        import ctypes as c, json, struct, torch, ds_jit
        driver = c.CDLL({str(STAND_IN)!r})
        class Launch(c.Structure):
            _fields_ = [("gpu", c.c_int), ("shape", c.c_uint * 7), ("stream", c.c_void_p),
                        ("arguments", c.POINTER(c.c_void_p)), ("kernel", c.c_char_p)]
        seen = []
        @c.CFUNCTYPE(None, c.POINTER(Launch), c.c_void_p)
        def record(pointer, _):
            launch = pointer.contents
            address = c.c_uint64.from_address(launch.arguments[0]).value
            is_affine = b"Affine" in launch.kernel
            extra = struct.unpack("fq", c.string_at(launch.arguments[2], 16)) if is_affine else ()
            seen.append([launch.kernel.decode(), list(launch.shape), address, list(extra)])
        driver.stand_in_report_launches_to(record)

        m = ds_jit.cpp_extension.load("device_code", {str(SOURCE)!r})
        x, y = torch.ones(300), torch.ones(5, dtype=torch.int64)
        m.activated(x, 7), m.activated(x[:0], 7), m.summed(x), m.filled(y, 5), m.filled(y, 5)
        try:
            m.filled(y, 2000)
        except ValueError as error:
            refusal = str(error)
        print(json.dumps({{"seen": seen, "x": x.data_ptr(), "y": y.data_ptr(), "refusal": refusal,
                          "loads": [each["name"] for each in ds_jit.stats()["kernels"]]}}))"""
    result = printed_json(python(script))
    names, *rest = zip(*result["seen"], strict=True)
    assert "8activateIfLN5tools10ActivationE1E" in names[0]
    assert names[1:] == ("_Z8sum_intoIfEvPKT_PS0_l", "_Z4fillPl", "_Z4fillPl")
    assert list(zip(*rest, strict=True)) == [
        ([3, 1, 1, 128, 1, 1, 0], result["x"], [300, 7]),
        ([3, 1, 1, 128, 1, 1, 0], result["x"], []),
        *2 * [([1, 1, 1, 5, 1, 1, 0], result["y"], [])],
    ]
    assert "refused grid (1, 1, 1) with block (2000, 1, 1)" in result["refusal"]
    assert len(result["loads"]) == 4, "the host code, and only the kernels that were launched"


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
