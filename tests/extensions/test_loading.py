"""Loading an extension: its arguments, refusals, the cache, prewarming and torch's loaders."""

import re
import shlex
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import ds_jit
from ds_jit import cpp_extension
from ds_jit.cpp_extension import _compile
from ds_jit.cpp_extension._flags import Flags
from support import CHECKOUT, advice_in, cli, printed_json, python, run, without_toolchain

DOUBLED = "torch::Tensor doubled(torch::Tensor x) { return x * 2; }"
PACKAGE = """
from torch.utils.cpp_extension import load
import os
here = os.path.dirname(__file__)
op = load("twice", [f"{here}/op.cpp", f"{here}/op.cu"], extra_include_paths=[f"{here}/include"])
"""
FILES = {
    "op.cpp": """#include <torch/extension.h>
        #include <factor.h>
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
          m.def("twice", [](at::Tensor x) { return x * FACTOR; });
        }""",
    "op.cu": """#include <factor.h>
        template <class T> __global__ void scale(T* x) { *x *= FACTOR; }
        void launch(float* x, double* y) { scale<<<1, 1>>>(x); scale<<<1, 1>>>(y); }""",
    "include/factor.h": "#define FACTOR 2",
    "__init__.py": "import ds_jit\n" + PACKAGE,
}
USE = """
import json, torch, ds_jit, project, twice
assert twice is project.op
print(json.dumps({"result": twice.twice(torch.ones(1)).item(), **ds_jit.stats()}))"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.linux
def test_a_project_runs_with_no_toolchain_and_then_from_a_pack(tmp_path, cache):
    write(tmp_path / "first/project", FILES)
    hidden = {"under": without_toolchain(), "env": {"PYTHONPATH": tmp_path / "first"}}
    first = printed_json(python(USE, **hidden))
    assert (first["result"], first["compiled"]) == (2, 3), "two sources, and a bridge to CUDA"

    pack = tmp_path / "pack.db"
    targets = ["--arch", "8.0", "--cpu", "native", "--output", pack]
    cli("prewarm", "--ops", "project:op", *targets, **hidden)
    listed = cli("cache", "list", env={"DS_JIT_CACHE_DIR": cache}).stdout
    assert "op.cu: scale<float>(float*)" in listed
    assert "op.cu: scale<double>(double*)" in listed
    cli("prewarm", "--from", cache, "--check", *targets)

    write(tmp_path / "first/project", {"include/factor.h": "#define FACTOR 4"})
    assert printed_json(python(USE, **hidden))["result"] == 4
    assert "factor.h" in cli("cache", "explain").stdout

    # Another folder, another cache and a later torch.
    write(tmp_path / "second/project", FILES)
    hidden["env"] = {
        "PYTHONPATH": tmp_path / "second",
        "DS_JIT_CACHE_DIR": tmp_path / "empty",
        "DS_JIT_CACHE_PATH": pack,
        "DS_JIT_COMPILE": "never",
    }
    second = printed_json(python("import torch; torch.__version__ = '2.99.0'" + USE, **hidden))
    assert (second["result"], second["compiled"], second["cache_hits"]) == (2, 0, 3)

    write(tmp_path / "second/project", {"include/factor.h": "#define FACTOR 3"})
    assert advice_in(python(USE, status=1, **hidden).stderr)[-2:] == ["--output", str(pack)]
    # In the job's own environment, where importing the project must compile all the same.
    hidden["env"]["DS_JIT_CACHE_DIR"] = cache
    cli("prewarm", "--ops", "project:op", *targets, **hidden)
    hidden["env"]["DS_JIT_CACHE_DIR"] = tmp_path / "empty"
    assert printed_json(python(USE, **hidden))["result"] == 3
    cli("prewarm", "--check", "--arch=8.6", **hidden)
    assert "op.cu (" in cli("prewarm", "--check", "--arch=9.0", status=1, **hidden).stdout


@pytest.mark.linux
def test_the_pack_of_an_earlier_release_is_whole_and_can_be_renewed(tmp_path, cache):
    stored, renewed = CHECKOUT / "tests/fixtures/extension", tmp_path / "renewed.db"
    cli("cache", "verify", stored / "pack.db")
    cli("prewarm", "--from", stored / "pack.db", "--arch=8.0", "--cpu=x86-64", "-o", renewed)
    env = {"DS_JIT_CACHE_DIR": tmp_path / "empty", "DS_JIT_CACHE_PATH": renewed}
    run(sys.executable, stored / "load.py", env={**env, "DS_JIT_COMPILE": "never"})
    targets = ["--arch=8.0", "--cpu=x86-64"]
    cli("prewarm", "--check", "--ops=load:op", *targets, env={**env, "PYTHONPATH": stored})


def test_load_inline_binds_the_named_functions_and_loads_once():
    arguments = ("inline_doubled", [DOUBLED])
    module = cpp_extension.load_inline(*arguments, functions={"doubled": 'Says "2"\nand \\'})
    assert module.doubled(torch.ones(1)).item() == 2
    assert module.doubled.__doc__.endswith('\n\nSays "2"\nand \\\n')
    assert sys.modules["inline_doubled"] is module
    again = cpp_extension.load_inline(*arguments, functions={"doubled": 'Says "2"\nand \\'})
    assert again is module


def test_what_would_end_the_process_raises_and_no_real_module_is_hidden():
    source = """
        #include <immintrin.h>
        #include <span>
        void asserts(int number) { assert(number == 1); }
        void exits() { exit(3); }
        float in_cxx20(std::vector<float> x) {
          return _mm_cvtss_f32(_mm_set_ss(std::span(x).back()));
        }"""
    module = cpp_extension.load_inline("shlex", source, functions=["asserts", "exits", "in_cxx20"])
    assert sys.modules["shlex"] is shlex
    assert module.in_cxx20([1, 2]) == 2
    with pytest.raises(RuntimeError, match=r"main\.cpp:4: the assertion `number == 1` failed"):
        module.asserts(2)
    with pytest.raises(RuntimeError, match=r"exit\(3\)"):
        module.exits()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.cpp",
            "\nint g();\nint f() { return g(); }",
            r"a\.cpp:2: error: g\(\) is defined in none",
        ),
        ("a.cpp", "#include <ATen/ATen.h>\nat::Absent a;", r"(?s)a\.cpp:2:.*the gap is ds_jit's"),
        ("a.cpp", "\n#include <cudnn.h>", r"a\.cpp:2:.*'cudnn.h' file not found"),
        ("a.cu", "\n__managed__ int a;", r"a\.cu:2:.*does not support __managed__"),
    ],
)
def test_what_is_not_supported_is_named_with_its_place(tmp_path, name, text, message):
    write(tmp_path, {name: text})
    with pytest.raises(ds_jit.CompileError, match=message) as raised:
        cpp_extension.load(
            "a", tmp_path / name, extra_cflags=["-std=c++17"], is_python_module=False
        )
    assert "so that torch can build" in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"extra_ldflags": ["-lcudnn"]}, ds_jit.CompileError, "cannot link the library -lcudnn"),
        ({"extra_cflags": ["-fshort-enums"]}, ds_jit.CompileError, "not support -fshort-enums"),
        ({"extra_cuda_cflags": ["--cuda"]}, ds_jit.CompileError, "extra_cuda_cflags.*--cuda"),
        ({"extra_cflags": "-O3"}, TypeError, "give a list"),
        ({"is_standalone": True}, ds_jit.CompileError, "standalone"),
        ({"sources": []}, ValueError, "sources is empty"),
        ({"sources": ["a.o"]}, ds_jit.CompileError, "only .cpp and .cu"),
        ({"sources": ["missing.cpp"]}, FileNotFoundError, "missing.cpp"),
        ({"name": "a b"}, ValueError, "not the name of a module"),
        ({}, ds_jit.CompileError, "is_python_module=False"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, error, message):
    write(tmp_path, {"a.cpp": "int a;"})
    with pytest.raises(error, match=message):
        cpp_extension.load(**{"name": "a", "sources": [tmp_path / "a.cpp"], **arguments})


def test_every_source_that_fails_is_named_at_once_and_briefly(tmp_path):
    many = "".join(f"int f{n}() {{ return absent{n}; }}\n" for n in range(50))
    write(tmp_path, {"a.cpp": many, "b.cpp": "int fine;", "c.cu": "\n\nint c = also_absent;"})
    with pytest.raises(ds_jit.CompileError) as raised:
        cpp_extension.load("a", [tmp_path / name for name in ("a.cpp", "b.cpp", "c.cu")])
    message = str(raised.value)
    assert re.search(r"(?s)a\.cpp:1:.*'absent0'.*c\.cu:3:.*'also_absent'", message)
    assert message.count("so that torch can build") == 1
    assert len(message.splitlines()) < 30


def test_an_error_in_a_header_is_shown_once_for_all_that_include_it(tmp_path):
    sources = dict.fromkeys(("a.cpp", "b.cpp"), '#include "common.h"')
    write(tmp_path, {**sources, "common.h": "int wrong = absent;"})
    with pytest.raises(ds_jit.CompileError, match=r"b\.cpp does not .* same error") as raised:
        cpp_extension.load("a", [tmp_path / name for name in sources])
    assert str(raised.value).count("common.h:1:13: error") == 1


def test_a_symbol_in_two_sources_and_a_source_past_the_limit_are_refused(tmp_path):
    write(tmp_path, {"a.cpp": "int twice;", "b.cpp": "\nint twice;", "c.cpp": " " * (65 << 20)})
    with pytest.raises(ds_jit.CompileError, match=r"b\.cpp:2: error: twice is also defined"):
        cpp_extension.load("a", [tmp_path / "a.cpp", tmp_path / "b.cpp"])
    with pytest.raises(ValueError, match="limit of 64 MiB"):
        cpp_extension.load("a", tmp_path / "c.cpp")


def test_the_flags_of_gcc_msvc_and_nvcc_are_translated(tmp_path, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "--ftz=true")
    cxx = ["/O2", "/DA=1", "-D", "B", "/std:c++14", "/wd4819", "-mavx2", "-march=haswell", "-g"]
    cuda = ["-gencode", "arch=compute_70,code=sm_70", "-Xptxas -O3,-v", "--use_fast_math", ""]
    cuda += [
        "-U__CUDA_NO_HALF_OPERATORS__",
        "--threads=4",
        "-Xcompiler",
        "-fPIC,-DC",
        "--fmad false",
    ]
    torchs_own = Path(torch.__file__).with_name("include")
    flags = Flags("a", cxx, cuda, ["cublas.lib", "-L/x", "-lcurand"], [tmp_path, torchs_own, "no"])
    assert flags.cxx.host[2:] == ["-DA=1", "-DB", "-std=c++17", "-mavx2", "-relaxed-aliasing"]
    assert flags.cuda.host[6:8] == ["-U__CUDA_NO_HALF_OPERATORS__", "-DC"]
    assert flags.cuda.device == [
        *("--ptxas-options=-O3", "--use_fast_math", "--fmad=false", "--ftz=true")
    ]
    assert flags.cxx.folders == flags.cuda.folders == [str(tmp_path)]


def test_a_source_may_rely_on_what_gcc_does_without_optimising():
    source = """
        #include <torch/python.h>
        #include <unistd.h>
        const auto* none = reinterpret_cast<torch::IntArrayRef*>(NULL);
        int wrapped(int x) { return x * 4 / 4; }"""
    options = {"functions": ["wrapped"], "no_implicit_headers": True}
    assert cpp_extension.load_inline("wrapping", source, **options).wrapped(1 << 30) == 0


def test_two_jobs_compile_two_sources_at_a_time_until_the_last(monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "2")
    pairs = []
    both = threading.Barrier(2, lambda: pairs.append(1), timeout=20)
    _compile.fetch([SimpleNamespace(fetch=both.wait)] * 6)
    assert len(pairs) == 3


def test_verbose_names_each_file(tmp_path, capfd):
    write(tmp_path, FILES)
    sources, folders = [tmp_path / "op.cpp", tmp_path / "op.cu"], [tmp_path / "include"]
    cpp_extension.load("spoken", sources, extra_include_paths=folders, verbose=True)
    printed, said = capfd.readouterr()
    steps = [*(f"host code of {path}" for path in sources), f"device code of {sources[1]}"]
    assert not printed
    assert sorted(said.splitlines()) == sorted(f"[ds_jit] spoken: {s}" for s in [*steps, "loaded"])
    cpp_extension.load_inline("spoken_inline", DOUBLED, functions="doubled", verbose=True)
    assert "spoken_inline: host code of main.cpp" in capfd.readouterr().err
    cpp_extension.load_inline("silent_inline", DOUBLED, functions="doubled")
    assert capfd.readouterr() == ("", "")
