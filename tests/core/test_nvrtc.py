"""Finding NVRTC 11, 12 and 13, and compiling every GPU kernel with each."""

import json
import sys
from pathlib import Path

import pytest

import ds_jit
from environments import Environment
from support import CHECKOUT, HEADER, cli, older_releases, own_mounts, run, shipped_gpu_kernels
from test_kernel_header import BINARY, UNARY

OLDEST_ARCHITECTURE = {11: 61, 12: 61, 13: 75}
NEWEST_ARCHITECTURE = {11: 90, 12: 120, 13: 120}
ARCHITECTURE_FOR_ALL = {11: 61, 12: 120, 13: 80}  # The oldest, the newest, and the first with bf16.

long_with_older_nvrtc = pytest.mark.parametrize(
    "nvrtc", [*older_releases(11, 12), 13], indirect=True
)


@pytest.fixture(params=[11, 12, 13])
def nvrtc(request):
    """Its major version, and its library. `make test` fetches the older two."""
    roots = [CHECKOUT / f"build/nvrtc{request.param}", *map(Path, sys.path)]
    found = [
        path for root in roots for path in root.glob(f"nvidia/*/lib/libnvrtc.so.{request.param}*")
    ]
    if not found:
        pytest.skip(f"needs NVRTC {request.param}")
    return request.param, found[0]


@long_with_older_nvrtc
def test_every_gpu_kernel_compiles_and_adam_for_every_architecture(nvrtc, cache):
    major, library = nvrtc
    known = ds_jit._core.describe_nvrtc(library)["architectures"]
    levels = [level for level in known if level >= OLDEST_ARCHITECTURE[major]]
    assert {OLDEST_ARCHITECTURE[major], NEWEST_ARCHITECTURE[major]} <= set(levels)

    def prewarm(*arguments):
        result = cli("prewarm", "--cpu=none", "--json", *arguments, env={"DS_JIT_NVRTC": library})
        return json.loads(result.stdout)

    result = prewarm("--ops=fused_adam", "--arch", *levels, "8.0+PTX")
    assert result["compiled"] == 3 * (len(levels) + 1)
    assert f"CUDA {major} " in result["drivers"]["sm_80"]
    result = prewarm("--arch", ARCHITECTURE_FOR_ALL[major])
    count = result["kernels"]
    if major == 11:
        # Only on 7.5 do float16 and bfloat16 take different paths.
        assert prewarm("--ops=generation", "--arch=7.5")["compiled"] > 0
        newer = prewarm("--ops=cutlass_ops,evoformer_attn,ragged_device_ops", "--arch=8.0")
        count += newer["kernels"] - 1  # Both runs have the copy kernel.
    assert count == len(shipped_gpu_kernels(max(ARCHITECTURE_FOR_ALL[major], 80)))
    for_newer_gpus = shipped_gpu_kernels(120) - shipped_gpu_kernels(80)
    assert for_newer_gpus <= shipped_gpu_kernels(90, ["generation"])
    assert prewarm("--ops=generation", "--arch=9.0")["compiled"] > 0


def test_all_of_the_kernel_header_compiles(nvrtc, cache, monkeypatch):
    monkeypatch.setenv("DS_JIT_NVRTC", str(nvrtc[1]))
    calls = [f"{name}(x[i])" for name in [*UNARY, "isnan", "isinf", "isfinite", "tgamma"]]
    calls += [f"{name}(x[i], x[0])" for name in [*BINARY, "min", "max"]]
    source = f"""#include <cmath>\n#include <cstddef>\n{HEADER}
        template <class... T> __noinline__ void maths(int64_t i, ds_jit::span<T>... x) {{
          ((x[i] = {" + ".join(calls)} + fma(x[i], x[i], x[i]) + INFINITY + NAN), ...);
        }}
        template <class... T> void add(void* x) {{ (ds_jit::atomic_add((T*)x, 1), ...); }}
        DS_JIT_KERNEL k(int64_t i, ds_jit::span<ds_jit::half> a, ds_jit::span<ds_jit::bfloat16> b,
                        ds_jit::span<float> c, ds_jit::span<double> d, void* x) {{
          maths(i, a, b, c, d);
          add<int8_t, uint16_t, int, int64_t, ds_jit::half, ds_jit::bfloat16, float, double>(x);
        }}"""
    assert len(ds_jit.Program(source, debug=True).kernel("k")._parameters(True, True)) == 5


@long_with_older_nvrtc
def test_teams_views_and_the_rest_compile(nvrtc, cache, monkeypatch):
    monkeypatch.setenv("DS_JIT_NVRTC", str(nvrtc[1]))
    source = f"""#include <limits>\n{HEADER}
        template <class T> DS_JIT_KERNEL rows(ds_jit::team team, float4 a, ds_jit::view<T, 2> x) {{
          const auto value = [&](int64_t j) {{ return x(team.index(), j); }};
          const T total = team.sum(9, value) + team.max(9, value) - team.min(9, value);
          ds_jit::atomic_min(x.data(), total), ds_jit::atomic_max(x.data(), lgamma(a.x));
          printf("%d", 1), printf("%f", total);
        }}
        template <class T> DS_JIT_KERNEL cells(ds_jit::index<3> at, ds_jit::view<T, 3> x) {{
          x[at] = x[at] > 0 ? x[at] : 0.5F * std::numeric_limits<T>::lowest();
        }}"""
    dtypes = ["float16", "bfloat16", "float32", "float64", "uint8", "int32", "int64"]
    for name in ("rows", "cells"):
        binaries = ds_jit.Program(source).kernel(name, dtypes).compile(arch="7.5")
        assert [binary["registers"] > 0 for binary in binaries] == [True] * len(dtypes)


@long_with_older_nvrtc
@pytest.mark.parametrize("layout", ["pip", "conda", "toolkit", "versioned toolkit"])
def test_it_is_found_with_no_variable(nvrtc, layout, tmp_path, cache):
    major, library = nvrtc
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    environment = Environment(tmp_path / "env")
    for package in map(pytest.importorskip, ("ds_jit", "packaging", "tqdm")):
        folder = Path(package.__file__).parent
        (environment.packages / folder.name).symlink_to(folder)
    folder = {
        "pip": environment.packages / "nvidia" / library.parents[1].name / "lib",
        "conda": environment.root / "lib",
        "toolkit": tmp_path / "local/cuda/lib64",
        "versioned toolkit": tmp_path / f"local/cuda-{major}.8/lib64",
    }[layout]
    folder.mkdir(parents=True, exist_ok=True)
    (tmp_path / "local").mkdir(exist_ok=True)
    for file in library.parent.glob("libnvrtc*.so.*"):
        (folder / file.name).symlink_to(file)

    if environment.python.resolve().is_relative_to("/usr/local"):
        pytest.skip("replaces /usr/local, where this Python is")
    mounted = [
        *own_mounts(),
        "sh",
        "-c",
        'mount --bind "$0" /usr/local && exec "$@"',
        tmp_path / "local",
    ]
    unset = dict.fromkeys(["CUDA_HOME", "CUDA_PATH", "LD_LIBRARY_PATH"])
    prewarm = ["-m", "ds_jit", "prewarm", "--arch=8.0", "--cpu=none", "--ops=fused_adam"]
    assert f"CUDA {major} " in run(*mounted, environment.python, *prewarm, env=unset).stdout
