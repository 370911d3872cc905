"""Importing, loading, and `ds-jit report`."""

import json
import os
import shutil
from pathlib import Path

import pytest

import ds_jit
from support import SAXPY, cli, printed_json, python, run


@pytest.mark.linux
def test_importing_touches_nothing(cache):
    python("""
        import os, sys
        import ds_jit
        assert not {"torch", "deepspeed", "numpy"} & set(sys.modules)
        assert len(os.listdir("/proc/self/task")) == 1
        mapped = open("/proc/self/maps").read()
        assert "libcuda" not in mapped and "nvrtc" not in mapped
    """)
    assert not cache.exists()


@pytest.mark.linux
def test_the_extension_exports_one_symbol_and_links_no_torch():
    if not shutil.which("nm"):
        pytest.skip("needs binutils")
    exported = run("nm", "-D", "--defined-only", ds_jit._core.__file__).stdout.split()
    assert exported[2::3] == ["PyInit__core"]
    needed = run("readelf", "-d", ds_jit._core.__file__).stdout
    assert not any(word in needed for word in ("torch", "stdc++", "LLVM", "ds_jit-build"))


def test_a_hit_needs_no_compiler(device, cache):
    script = f"""
        import json, sys, torch, ds_jit
        from ds_jit import _installation
        if HIDE:
            _installation.clang_executable = _installation.nvrtc_libraries = None
        x = torch.ones(3, device="{device}")
        ds_jit.Program({SAXPY!r}).kernel("saxpy")[3](2, x, x)
        print(json.dumps({{"x": x.tolist(), **ds_jit.stats()}}))
    """
    first, second = (printed_json(python(script.replace("HIDE", hide))) for hide in "01")
    assert first["x"] == second["x"] == [3, 3, 3]
    assert (first["compiled"], second["compiled"], second["cache_hits"]) == (1, 0, 1)
    assert first["compile_seconds"] > second["compile_seconds"] == 0


def test_unknown_ops_and_functions_are_named():
    with pytest.raises(
        ValueError, match="no op 'adam'; it has async_io, cpu_adagrad, cpu_adam, cpu_lion"
    ):
        ds_jit.load("adam")
    assert not ds_jit.available("adam")
    assert "cpu_adam" in ds_jit.available("adam").reason
    with pytest.raises(AttributeError, match="cpu_adam op has no function adam_next"):
        ds_jit.load("cpu_adam").adam_next()


def test_available_ops():
    for name in ("cpu_adam", "fused_adam"):
        assert ds_jit.available(name)
        assert ds_jit.available(name).reason is None
        assert ds_jit.load(name) is ds_jit.load(name)


@pytest.mark.gpu
def test_a_missing_nvrtc_is_named_before_anything_changes(cache):
    script = """
        import pytest, torch, ds_jit
        assert "DS_JIT_NVRTC" in ds_jit.available("fused_adam").reason
        tensors = torch.ones(4, 8, device="cuda")
        with pytest.raises(ds_jit.UnavailableError, match="/nowhere/libnvrtc.so"):
            lists = [[tensor] for tensor in tensors]
            ds_jit.load("fused_adam").multi_tensor_adam(0, None, lists, 1, 0, 0, 0, 1, 1, 1, 0)
        assert tensors.eq(1).all()
    """
    python(script, env={"DS_JIT_NVRTC": "/nowhere/libnvrtc.so"})


def test_report(cache):
    cache.mkdir()
    cache.chmod(0o777)
    report = json.loads(cli("report", "--json").stdout)
    ops = {(op["name"], op["device"]): op for op in report["ops"]}
    assert ops["cpu_adam", "cpu"]["available"]
    assert ops["fused_adam", "cuda"]["reason"] == report["gpu"]["reason"]
    assert len(ops["fused_adam", "cuda"]["variants"]) == 3
    assert "nvidia" in Path(report["nvrtc"][0]["path"]).parts
    writer = "those on its access list" if os.name == "nt" else "everyone"
    assert writer in report["cache"]["directory"]["writers"]
    assert report["cpu"]["target"] in cli("report").stdout


def test_wrong_usage_exits_with_2():
    assert "invalid choice" in cli("nonsense", status=2).stderr
    result = cli("report", env={"DS_JIT_COMPILE": "sometimes"}, status=2)
    assert (
        result.stderr
        == "ds-jit: DS_JIT_COMPILE=sometimes is not understood; use 'never' or 'auto'\n"
    )
