"""Who builds what is given to torch's own loaders of extensions."""

import sys
from pathlib import Path

import pytest

from support import python, warnings_in

TWICE = "load_inline('twice', 'int f(int x) { return 2 * x; }', functions=['f'])"


def tools(folder, **scripts):
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return {"PATH": folder, "CXX": None, "TORCH_EXTENSIONS_DIR": folder}


@pytest.mark.linux
def test_the_variable_and_the_tools_decide(tmp_path):
    script = """
        import os, sys, ds_jit, pytest
        from unittest import mock
        assert "torch" not in sys.modules
        from ds_jit import cpp_extension as ours
        from torch.utils import cpp_extension as torchs
        torchs.CUDA_HOME = None
        torchs._jit_compile = mock.Mock(return_value="torch")
        ours.load = mock.create_autospec(ours.load, return_value="ds_jit")
        with mock.patch("ds_jit._hook.toolchain.has_python_headers"):
            for os.environ["DS_JIT_EXTENSIONS"] in ("", " Always", "never"):
                print(torchs.load("a", ["a.cpp"]), torchs.load(name="a", sources=["a.cu"]))
        os.environ["DS_JIT_EXTENSIONS"] = "yes"
        with pytest.raises(ValueError, match="'yes'; set it to auto, always or never"):
            torchs.load("a", ["a.cpp"])"""
    printed = python(script, env=tools(tmp_path, **{"c++": "", "ninja": ""})).stdout
    assert printed.splitlines() == ["torch ds_jit", "ds_jit ds_jit", "torch torch"]


@pytest.mark.linux
def test_ds_jit_takes_over_from_a_compiler_that_fails_and_says_so_once(tmp_path):
    broken = 'case "$1" in -v|--version|-dump*) echo 12.2.0;; *) echo no cc1plus >&2; exit 1;; esac'
    env = tools(tmp_path, **{"c++": broken})
    env["PATH"] = f"{tmp_path}:{Path(sys.executable).parent}"  # For ninja.
    script = f"""
        import ds_jit, pytest
        from torch.utils.cpp_extension import load_inline
        assert {TWICE}.f(2) == {TWICE.replace("twice", "again")}.f(2) == 4
        with pytest.raises(RuntimeError, match="no cc1plus") as raised:
            load_inline("wrong", "int f() {{ return absent; }}")
        assert "undeclared identifier 'absent'" in str(raised.value.__cause__)"""
    (warning,) = warnings_in(python(script, env=env))
    assert "torch's build of an extension failed" in warning


def test_a_loader_may_ask_for_cudas_folders_and_call_torchs_inner_function(tmp_path):
    (tmp_path / "one.cpp").write_text(
        '#include <pybind11/pybind11.h>\nPYBIND11_MODULE(one, m) { m.attr("x") = 1; }'
    )
    script = f"""
        import inspect, ds_jit, pytest
        from torch.utils import cpp_extension as torchs
        torchs.CUDA_HOME = None
        given = dict.fromkeys(inspect.signature(torchs._jit_compile).parameters)
        given.update(name="one", sources=[{str(tmp_path / "one.cpp")!r}], is_python_module=True)
        given.update(extra_include_paths=torchs.include_paths("cuda"))
        assert torchs._jit_compile(**given).x == 1
        with pytest.raises(OSError, match="CUDA_HOME"):  # A setup.py still cannot build.
            torchs.CUDAExtension("a", ["a.cu"])"""
    python(script, env={"PATH": tmp_path} if sys.platform == "linux" else {})
