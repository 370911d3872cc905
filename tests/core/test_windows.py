"""What differs on Windows. `make test-windows` runs these under Wine."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pefile
import pytest

import ds_jit
from crowd import Worker
from support import (
    PROGRAMS,
    assert_matches_torch,
    assert_nvme_changes_nothing,
    cli,
    run,
    shipped_gpu_kernels,
)

NO_PATH = {"PATH": ""}


def test_the_libraries_have_unwind_data_and_need_nothing_that_python_does_not_bring():
    shipped = {path.name: path for path in Path(ds_jit.__file__).parent.glob("*.[dp][ly][ld]")}
    assert len(shipped) == 2
    system = r"api-ms-win-.*|(kernel32|advapi32|psapi|shell32|ole32|msvcrt|ucrtbase)\.dll"
    for path in shipped.values():
        library = pefile.PE(data=path.read_bytes())
        assert len(library.DIRECTORY_ENTRY_EXCEPTION) > 1000
        needed = {each.dll.decode().lower() for each in library.DIRECTORY_ENTRY_IMPORT}
        for name in needed - shipped.keys():
            assert re.fullmatch(rf"{system}|python3\d+\.dll|vcruntime140\.dll", name)


def test_nvidia_s_wheels_are_found_and_compile_every_gpu_kernel(cache):
    libraries = ds_jit._core.nvrtc_libraries()
    assert {"nvrtc64_120_0.dll", "nvrtc64_130_0.dll"} <= {path.name for path in libraries}
    for library in libraries:
        architecture = 80 if "_130_" in library.name else 120
        arguments = [f"--arch={architecture}", "--cpu=none", "--json"]
        result = cli("prewarm", *arguments, env={"DS_JIT_NVRTC": library})
        assert json.loads(result.stdout)["compiled"] == len(shipped_gpu_kernels(architecture))


def test_nvrtc_s_long_has_32_bits_which_is_why_launches_check_the_index():
    program = ds_jit.Program("__global__ void k(long* x) { static_assert(sizeof(long) == 4); }")
    assert program.kernel("k")._parameters(False, True) == [("Tensor", True)]


def test_a_pack_written_on_linux_is_found(cache):
    pack = os.environ.get("PACK_FOR_TESTS") or pytest.skip("needs a pack from Linux")
    env = {"DS_JIT_CACHE_PATH": pack, "DS_JIT_COMPILE": "never"}
    cli("prewarm", "--check", "--arch=8.6", env=env)
    cli("check", env=env)  # Runs the CPU kernels that Linux compiled.


def test_a_file_that_another_process_holds_open(cache):
    Worker([1]).expect(compiled=1)
    (single,) = cache.rglob("*.db")
    single.write_bytes(b"damaged")
    with single.open():
        Worker([1]).expect(compiled=1, warnings=1)
        Worker([1]).expect(compiled=0)
        assert "Could not remove 1 file" in cli("cache", "prune", status=1).stdout
    cli("cache", "prune")
    assert "1 entry in 1 file" in cli("cache", "verify").stdout


def test_long_paths_with_spaces_and_any_letters_on_an_old_console(tmp_path):
    temporary = tmp_path / "Zoë 日本"
    temporary.mkdir()
    long = temporary.joinpath(*["a long name with é and 語 #%" * 2] * 6)
    assert len(str(long)) > 260
    env = {"DS_JIT_CACHE_DIR": long, "TMP": temporary, "PYTHONIOENCODING": "cp437"}
    Worker([1], env=env).expect(compiled=1)
    assert "\\u8a9e" in cli("cache", "pack", env=env).stdout
    Worker([1], env=env).expect(compiled=0)
    assert [path.name for path in temporary.iterdir()] == [long.parents[4].name]


def test_the_default_directory(tmp_path):
    Worker([1], env={"DS_JIT_CACHE_DIR": None, "LOCALAPPDATA": tmp_path}).expect(compiled=1)
    assert list(tmp_path.glob("ds_jit/v1/*/*.db"))


def test_deepspeed_installs_with_an_empty_path_and_trains(tmp_path, cache):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", tmp_path],
        check=True,
    )
    python = Path(tmp_path, "Scripts/python.exe")
    run(python, "-m", "ds_jit", "install-deepspeed", env=NO_PATH)
    run(python, "-m", "ds_jit", "enable", env=NO_PATH)
    trained = run(python, PROGRAMS / "train.py", "--no-import", "--offload", env=NO_PATH)
    assert_matches_torch(trained, "adam_cpu.cpp")
    run(python, "-m", "ds_jit", "check", "--deepspeed", env=NO_PATH)
    offloaded = run(python, PROGRAMS / "nvme.py", tmp_path / "nvme", env=NO_PATH)
    assert_nvme_changes_nothing(offloaded, "cpu")


def test_triton_builds_its_driver_in_a_python_without_headers(tmp_path):
    script = """
        import os, sys, sysconfig, warnings
        warnings.simplefilter("error", UserWarning)
        sysconfig._INSTALL_SCHEMES["nt"]["include"] = sys.argv[1]  # As in an embedded Python.
        sys.exec_prefix = sys.base_exec_prefix = sys.argv[1]
        sys.executable = os.path.join(sys.argv[1], "python.exe")
        import ds_jit
        from triton.backends.nvidia import driver
        from triton.runtime.build import _build
        source, folders = os.path.join(driver.dirname, "driver.c"), driver.include_dirs
        print(_build("cuda_utils", source, sys.argv[1], [], folders, driver.libraries, []))
    """
    command = [sys.executable, "-c", textwrap.dedent(script), tmp_path]
    module = pefile.PE(data=Path(run(*command).stdout.strip()).read_bytes())
    assert b"PyInit_cuda_utils" in [each.name for each in module.DIRECTORY_ENTRY_EXPORT.symbols]
    run(*command, env={"DS_JIT_DISABLE": 1}, status=1)
