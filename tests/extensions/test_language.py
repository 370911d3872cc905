"""nvcc's dialect of C++: a program gives nvcc's values, or is refused when it is loaded."""

import functools
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch

import ds_jit
from ds_jit import cpp_extension
from extension_kernels import compile_kernels
from support import cli, python, run

SOURCES = Path(__file__).with_name("sources") / "language"
BUILDS = [
    ("cxx.cu", ""),
    ("libraries.cu", ""),
    ("arithmetic.cu", ""),
    ("arithmetic.cu", "--use_fast_math"),
]
RARER_BUILDS = [
    ("arithmetic.cu", "--ftz=true --fmad=false"),
    ("arithmetic.cu", "--prec-div=false --prec-sqrt=false"),
]

pytestmark = pytest.mark.xdist_group("language")
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def load_text(text, flags="", declaration=""):
    return cpp_extension.load_inline(
        "language",
        f"#include <torch/extension.h>\n{declaration};",
        text,
        functions=re.findall(r"(\w+)\(", declaration) or None,
        extra_cuda_cflags=[flags],
        extra_include_paths=[SOURCES],
        is_python_module=bool(declaration),
        no_implicit_headers=True,
    )


@functools.cache
def load_programs(file, flags):
    return load_text((SOURCES / file).read_text(), flags, "std::string run_programs()")


def results_of(output):
    return {name: results for name, *results in map(str.split, output.splitlines())}


def nvccs_results(file, flags, architecture, folder):
    language = ["-std=c++17", "--expt-relaxed-constexpr", "--extended-lambda", *flags.split()]
    run("nvcc", "-w", f"-arch={architecture}", *language, SOURCES / file, "-o", folder / "programs")
    results = results_of(run(folder / "programs").stdout)
    assert {status for status, *_ in results.values()} == {"cudaSuccess"}
    return results


def in_a_process(file, then=".run_programs()", **options):
    script = f"import test_language\nprint(test_language.load_programs({file!r}, ''){then}, end='')"
    env = {"PYTHONPATH": os.pathsep.join(sys.path), **options.pop("env", {})}
    return python(script, env=env, **options).stdout


@pytest.mark.gpu
@needs_nvcc
@pytest.mark.parametrize(("file", "flags"), BUILDS + RARER_BUILDS)
def test_programs_give_nvccs_values(file, flags, tmp_path):
    architecture = "sm_{}{}".format(*torch.cuda.get_device_capability())
    expected = nvccs_results(file, flags, architecture, tmp_path)
    assert results_of(load_programs(file, flags).run_programs()) == expected


@pytest.mark.gpu
@needs_nvcc
@pytest.mark.parametrize("target", ["compute_75", "compute_86"])
def test_the_code_for_an_older_gpu_gives_them_too(target, cache, tmp_path):
    in_a_process("cxx.cu", then="")
    cli("prewarm", f"--from={cache}", f"--arch={target}", "--cpu=native", "-o", tmp_path / "ptx.db")
    only_the_pack = {
        "DS_JIT_CACHE_DIR": tmp_path / "empty",
        "DS_JIT_CACHE_PATH": tmp_path / "ptx.db",
    }
    printed = in_a_process("cxx.cu", env={**only_the_pack, "DS_JIT_COMPILE": "never"})
    assert results_of(printed) == nvccs_results("cxx.cu", "", target, tmp_path)


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("file", ["cxx.cu", "libraries.cu"])
def test_compute_sanitizer_finds_no_bad_access(file):
    expected = in_a_process(file)
    sanitizer = ["compute-sanitizer", "--report-api-errors=no", "--error-exitcode=9"]
    assert expected in in_a_process(file, under=sanitizer)


@pytest.mark.parametrize(("file", "flags"), BUILDS)
def test_every_kernel_compiles(file, flags):
    names = compile_kernels(load_programs(file, flags), "9.0")
    wanted = re.findall(r"^KERNEL\((\w+)", (SOURCES / file).read_text(), re.MULTILINE)
    missing = {name for name in wanted if not any(f"{name}_kernel(" in each for each in names)}
    assert wanted
    assert missing <= {"random_numbers"}  # It needs cuRAND's headers.


def test_the_host_and_the_gpu_lay_types_out_alike():
    text = (SOURCES / "layouts.cu").read_text()
    *others, last = load_text(text, "", "std::vector<size_t> host_layouts()").host_layouts()

    def expect(numbers):
        load_text(f"#define LAYOUTS {', '.join(map(str, numbers))}\n{text}")

    expect([*others, last])
    with pytest.raises(ds_jit.CompileError, match="the GPU has other layouts"):
        expect([*others, last + 1])


def test_a_file_with_code_for_clang_takes_it():
    load_text("""
        #if defined(__NVCC__) || !defined(__clang__) || !defined(__CUDA__)
        #error This is for nvcc alone.
        #endif""")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("__managed__ int count;", "__managed__ variables; use cudaMallocManaged"),
        (
            "template <class T> __device__ T f(T);\ntemplate <> int f(int) { return 1; }",
            r"cuda\.cu:2:.* specialization 'f'",
        ),
        (
            "struct Sum { float value = 0; };\n__global__ void k() { __shared__ Sum sum; }",
            r"cuda\.cu:2:.* __shared__ variables",
        ),
        (
            "__device__ int f(); int f() { return 1; } __global__ void k(int* x) { *x = f(); }",
            "Unresolved extern function",
        ),
    ],
    ids=["managed", "specialisation", "shared constructor", "definition for the host"],
)
def test_what_clang_cannot_do_as_nvcc_does_is_refused(source, message):
    with pytest.raises(ds_jit.CompileError, match=message):
        load_text(source)
