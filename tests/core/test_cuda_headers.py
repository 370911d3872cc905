"""Sources as people write them for CuPy: CUDA's own headers, C's constants, and older standards."""

import math
import re
import sys
from pathlib import Path

import pytest
import torch

import ds_jit
from support import CHECKOUT, kernel, printed_json, python, run

FAMILIES = {
    "cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/memcpy_async.h": """
        namespace cg = cooperative_groups;
        auto tile = cg::tiled_partition<32>(cg::this_thread_block());
        *x = cg::reduce(tile, x[tile.thread_rank()], cg::plus<float>());""",
    "mma.h": """
        using namespace nvcuda::wmma;
        fragment<accumulator, 16, 16, 16, float> tile;
        fill_fragment(tile, 1);
        store_matrix_sync(x, tile, 16, mem_row_major);""",
    "cub/block/block_reduce.cuh cub/block/block_scan.cuh cub/warp/warp_reduce.cuh": """
        __shared__ cub::BlockReduce<float, 128>::TempStorage scratch;
        *x = cub::BlockReduce<float, 128>(scratch).Sum(x[threadIdx.x]);""",
    "curand_kernel.h": """
        curandStatePhilox4_32_10_t state;
        curand_init(1, threadIdx.x, 0, &state);
        *x = curand_normal(&state);""",
    "cuda_fp16.h cuda_bf16.h cuda_fp8.h": "*x = float(__nv_fp8_e4m3(__float2half(*x)));",
    "cuComplex.h math_constants.h": "*x = cuCabsf(make_cuFloatComplex(*x, CUDART_PI_F));",
    "cuda/std/complex cuda/std/limits cuda/atomic limits cmath cstdint": """
        cuda::atomic_ref<float>(*x) += abs(cuda::std::complex<float>(1, x[1]));""",
    "cuda_pipeline.h cuda/barrier": "__pipeline_commit();",
    "cuda_runtime.h cuda_runtime_api.h vector_types.h vector_functions.h device_functions.h": "",
}


def source_for(headers, body):
    includes = "".join(f"#include <{name}>\n" for name in headers.split())
    return f"{includes}__global__ void k(float* x) {{ {body} }}"


def compile_each(sources, **options):
    script = f"""
        import json, ds_jit
        from ds_jit import _installation
        _installation.toolkit_folders = list
        errors = {{}}
        for name, source in {sources!r}.items():
            try:
                ds_jit.Program(source).kernel("k").compile(arch="8.0")
            except ds_jit.CompileError as error:
                errors[name] = str(error)[:1500]
        print(json.dumps({{"errors": errors}}))"""
    return printed_json(python(script, **options))["errors"]


@pytest.mark.linux
@pytest.mark.parametrize("major", [12, 13])
def test_every_usual_family_of_headers_compiles(major, cache):
    env = {}
    if major == 12:
        folder = CHECKOUT / "build/nvrtc12"
        if not folder.exists():
            pytest.skip("needs the NVRTC that `make test` fetches")
        env = {
            "DS_JIT_NVRTC": next(folder.glob("nvidia/*/lib/libnvrtc.so.*")),
            "PYTHONPATH": folder,
        }
    sources = {headers: source_for(headers, body) for headers, body in FAMILIES.items()}
    assert compile_each(sources, env=env) == {}


def test_the_working_directory_stays_out_of_a_compile(tmp_path, cache):
    (tmp_path / "local.h").write_text("")
    (tmp_path / "cuda_fp16.h").write_text("#error from the working directory")
    sources = {"local": '#include "local.h"\n', "cuda": '#include "cuda_fp16.h"\n'}
    sources = {name: f"{text}__global__ void k() {{}}" for name, text in sources.items()}
    assert list(compile_each(sources, cwd=tmp_path)) == ["local"]


@pytest.mark.parametrize("name", ["my/helpers.h", "common_functions.h", "mma.h"])
def test_a_program_s_header_may_have_the_name_of_one_of_cuda_s(name, cache):
    source = f'#include <cooperative_groups.h>\n#include "{name}"\n'
    source += "__global__ void k(int* x) { *x = kOwn; cooperative_groups::this_grid().sync(); }"
    program = ds_jit.Program(source, headers={name: "constexpr int kOwn = 1;"})
    assert program.kernel("k").compile(arch="8.0")[0]["target"] == "sm_80"


def test_a_header_that_hides_a_part_of_cooperative_groups_is_named():
    program = ds_jit.Program(source_for("cooperative_groups.h", ""), headers={"info.h": "int own;"})
    with pytest.raises(ds_jit.CompileError, match=r"headers\['info.h'\] hides .* rename it"):
        program.kernel("k").compile(arch="8.0")


@pytest.mark.linux
@pytest.mark.slow
def test_the_pip_line_for_a_missing_header_brings_it(tmp_path, monkeypatch, cache):
    source = source_for("curand_kernel.h cub/warp/warp_reduce.cuh", "")
    monkeypatch.setenv("DS_JIT_NVRTC", str(ds_jit._core.nvrtc_libraries()[0]))
    wheels = tmp_path / "wheels"
    monkeypatch.setattr("ds_jit._installation._prefixes", lambda _: sorted(wheels.glob("nvidia/*")))
    with pytest.raises(ds_jit.CompileError) as caught:
        ds_jit.Program(source).kernel("k").compile(arch="8.0")
    packages = re.search(r"`pip install (.*?)`", str(caught.value))[1].replace('"', "").split()
    uv = Path(sys.executable).with_name("uv")
    run(uv, "pip", "install", "-q", "--python", sys.executable, "--target", wheels, *packages)
    assert ds_jit.Program(source).kernel("k").compile(arch="8.0")[0]["target"] == "sm_80"


@pytest.mark.parametrize("option", ["-std=c++11", "--std=c++14", "-std=gnu++11", "--std=c++20"])
def test_any_usual_standard_may_be_named(option):
    body = "x[i] = __cplusplus;" if "20" in option else "register int n = 201703; x[i] = n;"
    k, x = kernel("int* x", body, options=[option]), torch.zeros(1, dtype=torch.int32)
    k[1](x)
    assert x.item() // 100 == (2020 if "20" in option else 2017)
    assert k.compile(arch="8.0")[0]["target"] == "sm_80"


def test_math_h_has_every_constant(device):
    pi, ln, root = math.pi, math.log, math.sqrt
    constants = {"E": math.e, "LOG2E": 1 / ln(2), "LOG10E": 1 / ln(10), "LN2": ln(2)}
    constants |= {"LN10": ln(10), "PI": pi, "PI_2": pi / 2, "PI_4": pi / 4, "1_PI": 1 / pi}
    constants |= {"2_PI": 2 / pi, "2_SQRTPI": 2 / root(pi), "SQRT2": root(2), "SQRT1_2": root(0.5)}
    body = f"const double all[] = {{M_{', M_'.join(constants)}, HUGE_VAL}}; x[i] = all[i];"
    x = torch.zeros(len(constants) + 1, dtype=torch.float64, device=device)
    kernel("double* x", body, before="#include <math.h>\n")[len(x)](x)
    assert x.tolist() == pytest.approx([*constants.values(), math.inf], rel=1e-15)


@pytest.mark.parametrize(
    "host_code", ["#include <torch/extension.h>", "void launch() { k<<<1, 1>>>(); } int main("]
)
def test_host_code_is_named_as_the_cause(host_code):
    with pytest.raises(ds_jit.CompileError, match="this source also has host code"):
        ds_jit.Program(f"__global__ void k() {{}}\n{host_code}").kernel("k").compile(arch="8.0")


@pytest.mark.gpu
def test_a_kernel_can_synchronise_its_grid():
    body = """x[blockIdx.x] = blockIdx.x;
        cooperative_groups::this_grid().sync();
        x[gridDim.x + blockIdx.x] = x[gridDim.x - 1 - blockIdx.x];"""
    k = ds_jit.Program(source_for("cooperative_groups.h", body)).kernel("k")
    x = torch.zeros(2, 16, device="cuda")
    k[16, 1](x)
    assert x[1].tolist() == list(reversed(range(16)))
    with pytest.raises(ValueError, match="launch fewer blocks"):
        k[10**6, 1](torch.zeros(2 * 10**6, device="cuda"))
