"""An extension's headers, and the packs that hold sources with headers."""

import json
import shutil
import sqlite3

import pytest

import ds_jit
from ds_jit import cpp_extension
from support import cli, printed_json, python

MODULE = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.attr("value") = VALUE; }\n'
SPELLED = "#define SPELLED_(x) #x\n#define SPELLED(x) SPELLED_(x)\n"
PROJECT = {
    "src/op.cpp": f"""#include <pybind11/pybind11.h>
        #include "../common/Spelled.h"
        #include SPELLED(base.h)
        #if __has_include("config.h")
        #include "config.h"
        #else
        #define VALUE (BASE + FORCED)
        #endif
        {MODULE}""",
    "src/op.cu": """#include "../common/spelled.h"
        #ifdef __CUDA_ARCH__
        #include SPELLED(tiles/__CUDA_ARCH__.h)
        #else
        #define TILE 0
        #endif
        __global__ void tile(int* x) { *x = TILE; }""",
    "src/kernel.cu": """#include <ds_jit/kernel.h>
        #include "../common/spelled.h"
        #include SPELLED(base.h)
        DS_JIT_KERNEL k(int64_t i, double* x) { x[i] = BASE; }""",
    "common/spelled.h": "#pragma once\n" + SPELLED,
    "include/base.h": "#define BASE 20\n",
    "include/tiles/750.h": "#define TILE 75\n",
    "include/tiles/900.h": "#define TILE 90\n",
    "forced.h": "#define FORCED 1\n",
}
USE = """
import json, os, numpy, ds_jit
x, include = numpy.zeros(1), os.path.abspath("include")
ds_jit.Program.from_file("src/kernel.cu", options=["-I" + include]).kernel("k")[1](x)
op = ds_jit.cpp_extension.load(
    "op", ["src/op.cpp", "src/op.cu"], ["-include", os.path.abspath("forced.h")],
    extra_include_paths=[include],
)
print(json.dumps({"values": [x[0], op.value], **ds_jit.stats()}))"""


def write(folder, files, newline="\n"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, newline=newline)


def test_a_pack_serves_another_checkout_and_gpu_until_a_header_changes(tmp_path, cache):
    first, second, pack = tmp_path / "first", tmp_path / "another/name", tmp_path / "pack.db"
    write(first, PROJECT)
    assert printed_json(python(USE, cwd=first))["values"] == [20, 21]
    shutil.rmtree(first)
    cli("prewarm", "--from", cache, "--arch=7.5", "--cpu=x86-64", "-o", pack)
    assert b"first" not in b"".join(names_and_options_in(pack))

    write(second, PROJECT, newline="\r\n")
    env = {"DS_JIT_CACHE_DIR": tmp_path / "empty", "DS_JIT_CACHE_PATH": pack}
    never = {**env, "DS_JIT_COMPILE": "never"}
    found = printed_json(python(USE, cwd=second, env=never))
    assert (found["values"], found["compiled"]) == ([20, 21], 0)

    write(second, {"src/config.h": "#define VALUE 7\n"})
    assert "config.h" in python(USE, cwd=second, env=never, status=1).stderr


def names_and_options_in(pack):
    query = "SELECT tag || iif(tag = 'options', value, '') FROM fields"
    return [row[0].encode() for row in sqlite3.connect(pack).execute(query)]


def test_a_header_beyond_the_limit_is_refused_unread(tmp_path):
    write(tmp_path, {"a.cpp": '#include "large.h"\n#error read it all'})
    (tmp_path / "large.h").write_text(" " * (17 << 20))
    with pytest.raises(ds_jit.CompileError, match="read it all"):
        cpp_extension.load("a", tmp_path / "a.cpp")
    with (tmp_path / "large.h").open("r+") as file:
        file.truncate(1 << 30)
    with pytest.raises(ValueError, match="limit of 64 MiB"):
        cpp_extension.load("a", tmp_path / "a.cpp")


# The program as the first release made it of these files.
OLD_FILES = {
    "k.cu": '#include <ds_jit/kernel.h>\n#include "sub/a.h" // A.\n#include <lib.h>\n'
    "DS_JIT_KERNEL k(int64_t i, double* x) { x[i] = A + B; }",
    "sub/a.h": '/*\n#include "b.h"\n*/\n # include"b.h"',
    "sub/b.h": "#define A 2",
    "inc/lib.h": "#define B 3",
}
OLD_PROGRAM = {
    "name": "k.cu",
    "text": "#include <ds_jit/kernel.h>\n#include <included/0.h> // A.\n#include <included/1.h>\n"
    "DS_JIT_KERNEL k(int64_t i, double* x) { x[i] = A + B; }",
    "headers": {
        "included/0.h": '#line 1 "sub/a.h"\n/*\n#include "b.h"\n*/\n # include<included/2.h>',
        "included/1.h": '#line 1 "lib.h"\n#define B 3',
        "included/2.h": '#line 1 "sub/b.h"\n#define A 2',
    },
    "defines": {},
    "options": [],
}


def test_a_pack_with_numbered_headers_is_renewed(tmp_path, cache):
    tested = '#if __has_include("ds_jit/kernel.h")\n#endif\n' + OLD_PROGRAM["text"]
    for fields in (OLD_PROGRAM, {**OLD_PROGRAM, "name": "lost.cu", "text": tested}):
        program = ds_jit.Program.__new__(ds_jit.Program)
        program.__setstate__(fields)
        program.kernel("k").compile(cpu="x86-64")
    pack = tmp_path / "pack.db"
    renewal = cli("prewarm", "--from", cache, "--arch=none", "--cpu=x86-64-v2", "-o", pack)
    assert "lost.cu: k is left out" in renewal.stderr

    write(tmp_path, OLD_FILES)
    script = """
        import numpy, ds_jit
        ds_jit.Program.from_file("k.cu", options=["-Iinc"]).kernel("k")[1](x := numpy.zeros(1))
        print(x[0])"""
    env = {"DS_JIT_CACHE_DIR": tmp_path / "empty", "DS_JIT_CACHE_PATH": pack}
    assert (
        json.loads(python(script, cwd=tmp_path, env={**env, "DS_JIT_COMPILE": "never"}).stdout) == 5
    )
    write(tmp_path, {"sub/b.h": "#define A 4"})
    assert json.loads(python(script, cwd=tmp_path, env=env).stdout) == 7


@pytest.mark.slow
def test_a_large_folder_of_headers_is_stored_once_and_still_reaches_a_pack(tmp_path, cache):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/large.h").write_text("#define STEP 7\n" + "// Filling.\n" * 200_000)
    files = [tmp_path / f"{name}.cpp" for name in "abcd"]
    for file in files:
        file.write_text(f"#include <large.h>\nint {file.stem}() {{ return STEP; }}")
    script = f"""
        import ds_jit
        ds_jit.cpp_extension.load("large", {list(map(str, files))}, is_python_module=False,
                                  extra_include_paths=[{str(tmp_path / "library")!r}])"""
    python(script)
    (large,) = (file for file in cache.rglob("*.db") if file.stat().st_size > 1 << 20)

    pack, other = tmp_path / "pack.db", tmp_path / "other.db"
    cli("prewarm", "--from", cache, "-o", pack, "--cpu=native", "--arch=none")
    cli("prewarm", "--from", pack, "-o", other, "--cpu=x86-64", "--arch=none")
    assert other.stat().st_size < 2 * large.stat().st_size
    elsewhere = {"DS_JIT_CACHE_DIR": tmp_path / "empty", "DS_JIT_CACHE_PATH": other}
    python(script, env={**elsewhere, "DS_JIT_COMPILE": "never"})

    large.unlink()
    again = ["prewarm", "--from", cache, "-o", tmp_path / "third.db", "--cpu=native", "--arch=none"]
    assert "run the program again" in cli(*again, status=None).stderr
    python(script)
    assert large.exists()
