"""How an extension's host code reaches CUDA's runtime and libraries. None of this needs a GPU."""

import json
import os
import re
from pathlib import Path

import pytest
import torch

import ds_jit
from ds_jit import cpp_extension
from ds_jit.cpp_extension import _cuda
from support import CHECKOUT, cli, python

SOURCE = Path(__file__).with_name("sources") / "launches.cu"
DECLARES_KERNELS = SOURCE.with_name("declares_kernels.cpp")
STAND_IN = CHECKOUT / (
    "build/wine/cudart64_12.dll" if os.name == "nt" else "build/native/tests/libcudart.so.12"
)
WITH_STAND_IN = f"""
import pathlib, pytest, ds_jit
from ds_jit.cpp_extension import _cuda
found = _cuda.files()._replace(runtime=pathlib.Path({str(STAND_IN)!r}))
_cuda.files = lambda: found
m = ds_jit.cpp_extension.load("launches", [{str(SOURCE)!r}, {str(DECLARES_KERNELS)!r}])
"""

pytestmark = pytest.mark.xdist_group("cuda_calls")


def requests_of(*statements, **options):
    if not STAND_IN.exists():
        pytest.skip("needs the stand-in runtime that `make test` builds")
    return python(WITH_STAND_IN + "\n".join(statements), **options).stdout.splitlines()


def test_each_kernel_is_compiled_when_the_runtime_first_hears_of_it():
    assert requests_of(
        "m.in_every_way()",
        "assert not [k for k in ds_jit.stats()['kernels'] if 'never_launched' in k['name']]",
    ) == [
        "launch alone in module 1 for sm_80: 2 3 4 5 6 7 8 9 10",
        "set also_alone in module 2 for sm_80: 8 12",
        "launch also_alone in module 2 for sm_80: 13 1 1 14 1 1 0 0 15",
        "node alone in module 1 for sm_80: 16",
    ]


def test_a_cpp_file_may_declare_a_kernel_as_a_plain_function():
    assert [line.split()[1] for line in requests_of("m.from_a_cpp_file()")] == [
        *("also_alone", "_ZN3ns22ofEiPi")
    ]


def test_the_runtime_gives_back_the_address_of_the_kernel():
    assert not requests_of("assert m.finds_its_node()")[1:]


def test_variables_and_the_kernels_that_can_share_state_are_in_one_module():
    assert [line.split()[1:5] for line in requests_of("m.with_state()")] == [
        [name, "in", "module", "1"] for name in ("factor", "adds", "reads", "stores", "calls")
    ]


def test_gpus_of_two_architectures_each_get_their_own_module():
    lines = requests_of("for gpu in (0, 1, 0): m.with_lambda(gpu)")
    assert [re.fullmatch(r"launch _Z5apply\w+ in (.*):.*", line)[1] for line in lines] == [
        *("module 1 for sm_80", "module 2 for sm_90", "module 1 for sm_80")
    ]


def test_a_failed_launch_is_returned_and_is_raised_only_if_nothing_can_have_seen_it():
    assert not requests_of(
        "with pytest.raises(RuntimeError, match='invalid configuration.*did not check'):",
        "    m.too_large('and ignored')",
        "assert m.too_large('and checked') == m.too_large('by a call') == 9",
    )


def test_callbacks_and_the_drivers_entry_points_get_their_arguments():
    assert not requests_of("assert m.both_directions() == (18, 123456789012)")


@pytest.mark.slow
def test_a_run_without_launches_is_enough_to_pack_every_kernel(tmp_path, cache):
    requests_of()
    pack, targets = tmp_path / "pack.db", ["--cpu=x86-64", "--arch=8.0+PTX"]
    cli("prewarm", "--from", cache, "-o", pack, "--cpu=x86-64", "--arch=none")
    checked = cli("prewarm", "--from", cache, "-o", pack, *targets, "--check", "--json", status=1)
    missing = {(each["name"], each["target"]) for each in json.loads(checked.stdout)["missing"]}
    assert ("launches.cu: never_launched", "sm_80") in missing
    cli("prewarm", "--from", cache, "-o", pack, *targets)
    cli("prewarm", "--from", cache, "-o", pack, *targets, "--check")
    cli("cache", "pack", "--output", tmp_path / "copy.db")
    for listed, has_them in ((cache, True), (pack, False), (tmp_path / "copy.db", False)):
        names = cli("cache", "list", listed).stdout
        assert ("bitcode" in names, "precompiled" in names) == (has_them, has_them)

    env = {"DS_JIT_CACHE_DIR": tmp_path / "empty", "DS_JIT_CACHE_PATH": pack}
    lines = requests_of(
        "m.in_every_way(), m.with_state(), m.with_lambda(1)",
        "assert ds_jit.stats()['compiled'] == 0",
        env=env,
    )
    assert len(lines) == 10
    assert " for ptx:" in lines[-1]


@pytest.fixture(scope="module")
def libraries():
    if reason := _cuda.why_cannot_compile(("cublas_v2.h", "curand.h")):
        pytest.skip(reason)
    source = """
        #include <cublas_v2.h>
        #include <cuda.h>
        #include <cuda_profiler_api.h>
        #include <cuda_runtime.h>
        #include <curand.h>
        int cubed(int);
        extern "C" int cube(int x) { return x * x * x; }
        std::vector<int> channels() {
          const cudaChannelFormatDesc made =
              cudaCreateChannelDesc(8, 16, 24, 32, cudaChannelFormatKindFloat);
          return {made.x, made.y, made.z, made.w, made.f};
        }
        std::string error_name(int status) { return cudaGetErrorName(cudaError_t(status)); }
        std::string cublas_name() { return cublasGetStatusName(CUBLAS_STATUS_ALLOC_FAILED); }
        at::Tensor normal(float mean, float deviation) {
          at::Tensor drawn = at::zeros({1 << 16});
          curandGenerator_t generator;
          curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_MTGP32);
          curandGenerateNormal(generator, drawn.data_ptr<float>(), drawn.numel(), mean, deviation);
          return drawn;
        }
        int start_profiler() { return cudaProfilerStart(); }
        int start_driver() { return cuInit(0); }"""
    caller = 'extern "C" int cube(int); int cubed(int x) { return cube(x); }'
    names = ["channels", "error_name", "cublas_name", "normal", "cubed"]
    names += ["start_driver", "start_profiler"]
    return cpp_extension.load_inline("libraries", source, caller, functions=names)


@pytest.mark.slow
def test_nvidias_own_runtime_and_libraries_are_called(libraries):
    assert libraries.channels() == [8, 16, 24, 32, 2]
    assert libraries.error_name(2) == "cudaErrorMemoryAllocation"
    assert libraries.cublas_name() == "CUBLAS_STATUS_ALLOC_FAILED"
    drawn = libraries.normal(5, 3)
    assert (drawn.mean().item(), drawn.std().item()) == pytest.approx((5, 3), abs=0.05)


def test_the_first_interface_of_cublas_is_given_its_floats(libraries):
    source = """
        #include <cublas.h>
        float scaled(float x, float factor) { return cublasSscal(1, factor, &x, 1), x; }"""
    assert not requests_of(
        "_cuda.libraries_for = lambda _: [found.runtime]",
        f"first = ds_jit.cpp_extension.load_inline('first', {source!r}, functions=['scaled'])",
        "assert first.scaled(3, 5) == 15",
    )


def test_a_destructor_may_make_the_first_call_of_a_library_at_exit(libraries):
    source = """
        #include <c10/cuda/CUDACachingAllocator.h>
        #include <c10/cuda/CUDAGuard.h>
        #include <cublas_v2.h>
        #include <cuda.h>
        struct Held {
          ~Held() { printf("%s ", cublasGetStatusName(CUBLAS_STATUS_ALLOC_FAILED)); }
        };
        static struct Last {
          ~Last() {
            const c10::cuda::CUDAGuard guard(0);
            c10::cuda::CUDACachingAllocator::raw_delete(nullptr);
            int version = 0;
            cuDriverGetVersion(&version);
            cublasGetProperty(MAJOR_VERSION, &version);
            printf("%s %d", cudaGetErrorName(cudaErrorMemoryAllocation), version > 10);
          }
        } last;
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { py::class_<Held>(m, "Held").def(py::init()); }"""
    script = f"import ds_jit\nheld = ds_jit.cpp_extension.load_inline('exits', {source!r}).Held()"
    assert python(script).stdout == "CUBLAS_STATUS_ALLOC_FAILED cudaErrorMemoryAllocation 1"


def test_a_function_of_the_extensions_own_may_have_a_name_like_cudas(libraries):
    assert libraries.cubed(3) == 27


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no driver")
def test_a_call_of_an_absent_driver_raises_and_the_runtime_returns_its_error(libraries):
    assert libraries.error_name(libraries.start_profiler()) == "cudaErrorInsufficientDriver"
    with pytest.raises(ds_jit.UnavailableError, match="calls cuInit of NVIDIA's driver"):
        libraries.start_driver()
