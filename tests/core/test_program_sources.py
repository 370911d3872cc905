"""Where a program's text comes from, and what a mistake in it looks like."""

import re
import shutil
from pathlib import Path

import pytest
import torch

import ds_jit
from support import CHECKOUT, HEADER, SAXPY, python

FILL = HEADER + "DS_JIT_KERNEL k(int64_t i, float* x) { x[i] = value(); }"
EXISTING_KERNEL = """
#include <cuda.h>
#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include "cuda_bf16.h"
#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <stdio.h>

enum class Mode : std::uint8_t { kKeep, kNegate };
struct Pair { float scale; int shift; };

extern "C" __global__ void mix(const half2* __restrict__ a, const __nv_bfloat16* b, __half c,
                               const float4* d, const Pair* pair, Mode mode, float* out) {
  assert(pair != nullptr);
  const std::uint32_t i = threadIdx.x;
  const float sum = __half2float(__hadd(a[i].y, c)) + __bfloat162float(b[i]) +
                    std::fmax(d[i].w, -FLT_MAX);
  out[i] = (mode == Mode::kNegate ? -sum : sum) * pair->scale;
}"""


def value_of(program, device):
    x = torch.zeros(1, device=device)
    program.kernel("k")[1](x)
    return x.item()


def compile_for(backend, program):
    """Needs no GPU."""
    kernel = program.kernel("k")
    return kernel._parameters(kernel._portable, backend == "cuda")


@pytest.fixture
def project(tmp_path):
    files = {
        "kernels/main.cu": f'#include "util/a.h"\n#include "../top.h"\n{FILL}',
        "kernels/util/a.h": '#include "b.h"\n # include "../../top.h" // Twice.\nint a = B;',
        "kernels/util/b.h": '#pragma once\n#if 0\n#include "gone.h"\n'
        '#include "a.h"\n#endif\n#define B 20',
        "kernels/b.h": "#error not the one beside a.h",
        "top.h": '#pragma once\n#include "kernels/util/b.h"\nint value() { return B + 1; }',
    }
    for name, text in files.items():
        (tmp_path / "größe" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "größe" / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "größe"


def test_local_includes_enter_the_key_and_their_place_does_not(project, device):
    assert value_of(ds_jit.Program.from_file(project / "kernels/main.cu"), device) == 21
    moved = shutil.move(project, project.with_name("elsewhere"))
    compiled = ds_jit.stats()["compiled"]
    assert value_of(ds_jit.Program.from_file(moved / "kernels/main.cu"), device) == 21
    assert ds_jit.stats()["compiled"] == compiled
    (moved / "kernels/util/b.h").write_text("#pragma once\n#define B 30")
    assert value_of(ds_jit.Program.from_file(moved / "kernels/main.cu"), device) == 31


@pytest.mark.parametrize("spelling", [["-I{}"], ["-I", "{}"], ["--include-path={}"]], ids=str)
def test_include_folders_enter_the_key_too(tmp_path, spelling):
    options = [word.format(tmp_path) for word in spelling]
    for number in (1, 2):
        (tmp_path / "lib.h").write_text(f"int value() {{ return {number}; }}")
        assert (
            value_of(ds_jit.Program(f"#include <lib.h>\n{FILL}", options=options), "cpu") == number
        )
    with pytest.raises(ValueError, match="no folder"):
        ds_jit.Program(FILL, options=[word.format(tmp_path / "none") for word in spelling])


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_no_compiler_reads_the_working_directory(tmp_path, monkeypatch, backend):
    monkeypatch.chdir(tmp_path)
    Path("here.h").write_text("int value() { return 1; }")
    with pytest.raises(ds_jit.CompileError, match=r"here\.h(.|\n)*Program\.from_file"):
        compile_for(backend, ds_jit.Program(f'#include "here.h"\n{FILL}'))


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
@pytest.mark.parametrize(("file", "shown"), [("main.cu", "main.cu"), ("util/b.h", "util/b.h")])
def test_an_error_shows_the_file_the_line_and_a_caret(project, backend, file, shown):
    path = project / "kernels" / file
    text = path.read_text(encoding="utf-8-sig") + "\nint broken() { return 1 + nope; }\n"
    path.write_text(text)
    with pytest.raises(ds_jit.CompileError) as raised:
        compile_for(backend, ds_jit.Program.from_file(project / "kernels/main.cu"))
    lines = str(raised.value).splitlines()
    (at,) = [number for number, line in enumerate(lines) if "error" in line and "nope" in line]
    assert re.search(rf"{re.escape(shown)}[:(]{text.count(chr(10))}\b", lines[at])
    assert lines[at + 1].index("nope") == lines[at + 2].index("^")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "gb18030"])
@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_comments_in_any_language_do_not_matter(tmp_path, encoding, backend):
    text = f"// größe ±1\nint value() {{ return /* é */ 1; }}\n{FILL}"
    (tmp_path / "k.cu").write_text(text, encoding=encoding, newline="\r\n")
    program = ds_jit.Program.from_file(tmp_path / "k.cu")
    assert compile_for(backend, program) == [("Tensor", True)]


@pytest.mark.parametrize("encoding", ["utf-16", "shift_jis"])
def test_an_encoding_that_would_change_the_code_is_refused(tmp_path, encoding):
    (tmp_path / "k.cu").write_text(f"// 表{SAXPY}", encoding=encoding)
    with pytest.raises(ValueError, match="save it as UTF-8"):
        ds_jit.Program.from_file(tmp_path / "k.cu")


def test_a_huge_include_is_refused_unread(tmp_path):
    (tmp_path / "huge.h").write_text(" " * (17 << 20))
    with pytest.raises(ValueError, match="limit of 16 MiB"):
        ds_jit.Program(f'#include "{tmp_path.as_posix()}/huge.h"')


def test_c_s_headers_serve_portable_kernels(device):
    includes = "".join(
        f"#include <{name}>\n" for name in ["cstdint", "cstddef", "climits", "math.h"]
    )
    body = "std::size_t{2} * std::sqrt(4.0F) + (std::int64_t{INT_MAX} == INT32_MAX) + int(M_PI)"
    assert (
        value_of(ds_jit.Program(f"{includes}int value() {{ return {body}; }}\n{FILL}"), device) == 8
    )


@pytest.mark.parametrize("release", ["build/nvrtc11", "build/nvrtc12", None], ids=str)
@pytest.mark.linux
def test_an_existing_kernel_compiles_with_the_headers_that_torch_brings(release, cache):
    if release and not (CHECKOUT / release).exists():
        pytest.skip("needs the NVRTC that `make test` fetches")
    library = next((CHECKOUT / release).glob("nvidia/*/lib/libnvrtc.so.*")) if release else None
    script = f"""
        import ds_jit
        from ds_jit import _installation
        _installation.toolkit_folders = list
        program = ds_jit.Program({EXISTING_KERNEL!r})
        print(*(kind for kind, _ in program.kernel("mix")._parameters(False, True)))"""
    env = {"DS_JIT_NVRTC": library, "PYTHONPATH": release and CHECKOUT / release}
    assert python(script, env=env).stdout == "Tensor Tensor float Tensor Tensor SymInt Tensor\n"


def test_without_those_headers_the_error_says_what_to_install(monkeypatch, cache):
    monkeypatch.setattr("ds_jit._installation.cuda_header_folders", lambda major: [])
    with pytest.raises(ds_jit.CompileError, match=r"pip install .*(cuda-runtime|cudart)"):
        ds_jit.Program(EXISTING_KERNEL).kernel("mix")._parameters(False, True)


@pytest.mark.gpu
def test_an_existing_kernel_runs_with_its_own_types_checked():
    mix = ds_jit.Program(EXISTING_KERNEL).kernel("mix")[1, 32]
    a, b, d, out = (torch.randint(99, (32, n), device="cuda").float() for n in (2, 1, 4, 1))
    pair = torch.tensor([2.0, 0], device="cuda")
    mix(a.half(), b.bfloat16(), 0.5, d, pair, 1, out)
    assert torch.equal(out, -2 * (a[:, 1:] + 0.5 + b + d[:, 3:]))
    with pytest.raises(TypeError, match=r"argument 2 .* pass one of bfloat16"):
        mix(a.half(), b.half(), 0.5, d, pair, 1, out)
    with pytest.raises(ValueError, match=r"argument 4 .* not a multiple of 16"):
        mix(a.half(), b.bfloat16(), 0.5, d.view(-1)[1:], pair, 1, out)


@pytest.mark.parametrize(
    ("prelude", "message"),
    [
        ('extern "C" int getpid(); int value() { return getpid(); }', "getpid"),
        ("thread_local int n; int value() { return ++n; }", "thread_local"),
        ("int f(); int n = f(); int value() { return n; }", "global constructor"),
        (
            "volatile int n; [[gnu::constructor]] void f() { n = 1; } int value() { return n; }",
            "global constructor",
        ),
        ("volatile int n; int value() { static int once = n; return once; }", "no static that"),
        ("int value() { throw 1; }", "exceptions"),
        ("#include <vector>", "no C\\+\\+ library"),
    ],
)
def test_what_the_cpu_loader_cannot_honour_is_an_error(prelude, message):
    with pytest.raises(ds_jit.CompileError, match=message):
        value_of(ds_jit.Program(f"{prelude}\n{FILL}"), "cpu")
