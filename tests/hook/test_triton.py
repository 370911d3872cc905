"""ds_jit builds Triton's C modules where Triton cannot, and only there."""

import os
import shutil
import sysconfig

import pytest

import triton_runs
from support import cli, own_mounts, printed_json, python
from triton_runs import environment, launch

pytestmark = pytest.mark.linux

# Before 3.7, each signature has a launcher. Before 3.4, the functions that build are others.
MODULES = {"3.2.0": ["cuda_utils", "__triton_launcher"], "installed": ["cuda_utils"]}

ANSWER = """
#include <Python.h>
static int fill(PyObject* module) { return PyModule_AddIntConstant(module, "answer", ANSWER); }
static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "own", .m_slots = slots};
PyMODINIT_FUNC PyInit_own(void) { return PyModuleDef_Init(&definition); }
"""


@pytest.fixture
def gcc():
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    return {"PATH": os.environ["PATH"]}


@pytest.mark.parametrize("order", [[], ["--late"]], ids=["before", "after"])
@pytest.mark.parametrize("release", MODULES)
def test_a_kernel_is_launched_with_no_compiler(release, order, tmp_path):
    built, finished = launch(environment(tmp_path, release), *order)
    assert built == MODULES[release]
    assert "ds_jit" not in finished.stderr


def test_a_build_that_works_is_left_to_triton(gcc, tmp_path):
    assert launch(environment(tmp_path, **gcc))[0] == []


def test_a_compiler_that_fails_is_not_heard(tmp_path):
    (tmp_path / "gcc").write_text("#!/bin/sh\necho a page of errors >&2\nexit 1\n")
    (tmp_path / "gcc").chmod(0o755)
    built, finished = launch(environment(tmp_path))
    assert built == ["cuda_utils"]
    assert "a page of errors" not in finished.stderr


def test_with_gcc_and_without_python_s_headers(gcc, tmp_path):
    hide = 'mount -t tmpfs tmpfs "$0" && exec "$@"'
    under = [*own_mounts(), "sh", "-c", hide, sysconfig.get_path("include")]
    assert launch(environment(tmp_path, **gcc), under=under)[0] == ["cuda_utils"]


def test_with_gcc_and_without_an_unversioned_libcuda(gcc, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(triton_runs.STAND_IN / "libcuda.so.1")
    env = environment(tmp_path, "3.2.0", **gcc, LD_LIBRARY_PATH=tmp_path, LIBRARY_PATH=None)
    assert launch(env)[0] == MODULES["3.2.0"]


def test_a_driver_that_only_the_loader_finds(tmp_path):
    preloaded = {"LD_LIBRARY_PATH": None, "LD_PRELOAD": triton_runs.STAND_IN / "libcuda.so.1"}
    assert launch(environment(tmp_path, **preloaded))[0] == ["cuda_utils"]


def test_a_pack_serves_a_machine_that_may_not_compile(tmp_path):
    first, pack = {"DS_JIT_CACHE_DIR": tmp_path / "first"}, tmp_path / "pack.db"
    launch(environment(tmp_path, "3.2.0", **first))
    cli("prewarm", "--from", tmp_path / "first", "--arch=none", "--cpu=x86-64", "-o", pack)
    never = {"DS_JIT_CACHE_DIR": tmp_path / "second", "DS_JIT_COMPILE": "never"}
    built, finished = launch(environment(tmp_path, "3.2.0", **never, DS_JIT_CACHE_PATH=pack))
    assert (built, printed_json(finished)["compiled"]) == (MODULES["3.2.0"], 0)
    with pytest.raises(AssertionError, match=r"(?s)Failed to find C compiler.*prewarm --from"):
        launch(environment(tmp_path, "3.2.0", **never))


def build(source, tmp_path, arguments="", **more):
    script = f"""
        import ds_jit
        from triton.runtime.build import compile_module_from_src
        try:
            print(compile_module_from_src({source!r}, "own", {arguments}).answer)
        except Exception as error:
            print(type(error).__name__, error)
    """
    return python(script, env=environment(tmp_path, **more)).stdout


def test_flags_headers_and_two_phases(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/outer.h").write_text('/* "x */ #include "inner.h" // it\'s \\\n#error\n')
    (tmp_path / "parts/inner.h").write_text('#define ANSWER (BASE + sizeof("/*//"))\n')
    arguments = f"include_dirs=[{str(tmp_path)!r}], ccflags=['-DBASE=37']"
    assert build("#include <parts/outer.h>" + ANSWER, tmp_path, arguments) == "42\n"


@pytest.mark.parametrize(
    ("source", "arguments", "reason"),
    [
        (ANSWER, "", "undeclared identifier 'ANSWER'"),
        ("int absent(void);\n#define ANSWER absent()" + ANSWER, "", "own.c needs absent"),
        ("int nothing;", "", "does not define PyInit_own"),
        ("int nothing;", "libraries=['absent']", "libabsent.so"),
        ("int nothing;", "language='c++'", "install a C++ compiler"),
    ],
    ids=["syntax", "symbol", "entry", "library", "language"],
)
def test_triton_s_own_error_gets_the_reason(source, arguments, reason, tmp_path):
    theirs, _, ours = build(source, tmp_path, arguments).partition("ds_jit cannot build it either")
    assert theirs.startswith("RuntimeError Failed to find C")
    assert reason in ours


@pytest.mark.parametrize("release", MODULES)
def test_a_missing_driver_is_not_blamed_on_the_compiler(release, tmp_path):
    (tmp_path / "libcuda.so.1").touch()  # Containers without a GPU often have an empty one.
    script = """
        import ds_jit, triton
        try:
            triton.backends.backends["nvidia"].driver()
        except ImportError as error:
            print(error)
    """
    message = python(script, env=environment(tmp_path, release, LD_LIBRARY_PATH=tmp_path)).stdout
    assert "libcuda.so.1 cannot be loaded; install the driver" in message
    assert "compiler" not in message


def test_a_compiler_s_errors_are_shown_if_both_fail(gcc, tmp_path):
    theirs, _, ours = build(ANSWER, tmp_path, **gcc).partition("ds_jit cannot build it either")
    assert theirs.startswith("CalledProcessError")
    assert "undeclared" in theirs
    assert "undeclared" in ours


@pytest.mark.slow
def test_inductor_s_workers_get_the_hook_and_the_added_caches(tmp_path):
    """A new process, as Inductor starts one, unpickles the task and then needs Triton's driver."""
    launch(environment(tmp_path, DS_JIT_CACHE_DIR=tmp_path / "filled"))
    worker = """
import pickle, sys, triton
from torch._inductor.runtime.compile_tasks import _worker_compile_triton
assert "ds_jit" not in sys.modules
assert pickle.load(sys.stdin.buffer) is _worker_compile_triton
triton.backends.backends["nvidia"].driver()
"""
    script = f"""
        import pickle, subprocess, sys, ds_jit
        from torch._inductor.async_compile import _worker_compile_triton as task
        ds_jit.add_cache({str(tmp_path / "filled")!r})
        subprocess.run([sys.executable, "-c", {worker!r}], input=pickle.dumps(task), check=True)
    """
    python(script, env=environment(tmp_path, DS_JIT_CACHE_DIR=tmp_path, DS_JIT_COMPILE="never"))
