"""`ds-jit prewarm`, and training on what it wrote."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from unittest import mock

import pytest
import torch

import ds_jit
from crowd import Worker, snapshot
from environments import ON_CPU
from support import (
    CHECKOUT,
    HEADER,
    PROGRAMS,
    SAXPY,
    assert_matches_torch,
    cli,
    own_mounts,
    python,
    run,
    warnings_in,
)

ADAM = "--ops=cpu_adam,fused_adam"
GPU_KERNELS, CPU_KERNELS = 3, 7  # Those ops'.


@pytest.fixture(autouse=True)
def _no_default_architectures(monkeypatch, cache):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "none")


def prewarm(*arguments, **options):
    """The Adam ops, unless the arguments choose."""
    ops = [] if any(str(word).startswith(("--ops", "--from")) for word in arguments) else [ADAM]
    return json.loads(cli("prewarm", "--json", *ops, *arguments, **options).stdout)


def entries(*path):
    return json.loads(cli("cache", "list", "--json", *path).stdout)["entries"]


def test_it_writes_one_pack_and_then_has_nothing_to_do(cache):
    first = cli("prewarm", ADAM, "--arch", "8.0,9.0")
    total = 2 * GPU_KERNELS + 4 * CPU_KERNELS
    assert f"{total}/{total}" in first.stderr
    assert f"{total} compiled" in first.stdout
    assert "sm_90 needs a driver for CUDA 13 (580 or later)" in first.stdout
    (pack,) = [path for path in cache.rglob("*") if path.is_file()]
    assert len(entries(pack)) == total

    before = snapshot(cache)
    assert prewarm("--arch", "9.0", "8.0")["compiled"] == 0
    assert snapshot(cache) == before


@pytest.mark.linux
def test_it_needs_neither_torch_nor_a_driver():
    script = """
        import sys; sys.modules["torch"] = None
        from ds_jit._cli import main
        assert main(["prewarm", "--arch=8.0", "--cpu=v3", "--ops=fused_lion"]) == 0
        assert "libcuda" not in open("/proc/self/maps").read()
    """
    python(script)


def test_an_output_file_keeps_what_it_had_and_is_mended(tmp_path):
    pack = tmp_path / "new folder/kernels.db"
    prewarm("--cpu=v2", "-o", pack)
    cli("cache", "clear")
    assert prewarm("--cpu=v2,v3", "-o", pack)["compiled"] == CPU_KERNELS
    assert prewarm("--cpu=none", "--arch=8.0", "-o", pack)["pack"]["entries"] == 17
    os.truncate(pack, 20_000)
    prewarm("--cpu=v3", "-o", pack)
    cli("cache", "verify", pack)


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
@pytest.mark.linux
def test_an_interrupted_run_keeps_its_work(cache, stop):
    arguments = [ADAM, "--arch=7.5,8.0,8.6,8.9,9.0,10.0,12.0"]
    one_cpu = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    command = [*one_cpu, sys.executable, "-m", "ds_jit", "prewarm", *arguments]
    # A background job inherits an ignored SIGINT.
    options = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        while len(list(cache.rglob("*.db"))) < 3:
            time.sleep(0.005)
        process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.stderr.read()
    assert not list(cache.glob("*.db"))
    second = prewarm(*arguments)
    assert second["cached"] >= 3
    assert second["compiled"] > 0


@pytest.mark.parametrize(
    ("arguments", "variable", "targets"),
    [
        (["--arch", "80;", "SM_86,", "9.0a"], "7.5", {"sm_80", "sm_86", "sm_90a"}),
        ([], '"7.5 8.6+PTX"', {"sm_75", "sm_86", "compute_86"}),
    ],
)
def test_where_the_architectures_come_from(arguments, variable, targets):
    prewarm("--cpu=none", *arguments, env={"TORCH_CUDA_ARCH_LIST": variable})
    assert {entry["target"] for entry in entries()} == targets


def test_from_recompiles_what_a_run_used(cache, tmp_path):
    used = tmp_path / "used"
    Worker(env={"DS_JIT_CACHE_DIR": used}).expect(compiled=3)
    prewarm("--ops=fused_adam", "--arch=9.0", "--cpu=none", env={"DS_JIT_CACHE_DIR": used})
    result = prewarm("--from", used, "--arch=8.0", "--cpu=x86-64", "-o", tmp_path / "fleet.db")
    assert result["compiled"] == result["kernels"] == 2 * 3 + GPU_KERNELS
    old_host = {"_DS_JIT_CPU": "x86-64", "DS_JIT_CACHE_DIR": tmp_path / "empty"}
    Worker(env={**old_host, "DS_JIT_CACHE_PATH": tmp_path / "fleet.db"}).expect(compiled=0)


def used_on(device, body, cache, name="k"):
    """Puts a portable kernel in the cache as a run on that device would."""
    source = f"{HEADER} DS_JIT_KERNEL {name}(int64_t i, float* x) {{ {body} }}"
    script = f"""
        import ds_jit
        ds_jit.Program({source!r}).kernel({name!r})._parameters(True, {device == "cuda"})"""
    python(script, env={"DS_JIT_CACHE_DIR": cache})


def targets_by_name(pack):
    found = {}
    for entry in entries(pack):
        found.setdefault(entry["name"].removeprefix("program: "), set()).add(entry["target"])
    return found


def test_from_builds_a_portable_kernel_for_both_kinds_of_device(cache, tmp_path):
    used, pack = tmp_path / "used", tmp_path / "fleet.db"
    used_on("cpu", "x[i] += 1;", used, "from_cpu")
    used_on("cuda", "x[i] += 2;", used, "from_gpu")
    used_on("cuda", "x[i] = threadIdx.x;", used, "for_gpus")
    arguments = ["--from", used, "--cpu=x86-64", "-o", pack]
    prewarm(*arguments, "--arch=none")
    missing = prewarm(*arguments, "--arch=9.0", "--check", status=1)["missing"]
    assert len(missing) == 3
    assert prewarm(*arguments, "--arch=9.0")["gpu_only"] == ["program: for_gpus"]
    assert prewarm(*arguments, "--arch=9.0", "--check")["ok"]
    both = {"x86-64", "sm_90"}
    assert targets_by_name(pack) == {"from_cpu": both, "from_gpu": both, "for_gpus": {"sm_90"}}

    # These have the keys that a job asks for.
    only_the_pack = {"DS_JIT_CACHE_PATH": str(pack), "DS_JIT_COMPILE": "never"}
    with mock.patch.dict(os.environ, only_the_pack):
        used_on("cuda", "x[i] += 1;", tmp_path / "empty", "from_cpu")
        used_on("cpu", "x[i] += 2;", tmp_path / "empty", "from_gpu")


def test_from_fails_if_a_kernel_cannot_serve_the_gpus(cache):
    used_on("cpu", "x[i] = __builtin_readcyclecounter();", cache)
    (failure,) = prewarm("--from", cache, "--arch=9.0", "--cpu=native", status=1)["failed"]
    assert "does not compile for sm_90" in failure


def test_from_brings_the_gpu_kernels_of_an_op_that_ran_on_the_cpu(cache, tmp_path):
    python("import ds_jit, torch; p = torch.ones(3); p.grad = p + 1; ds_jit.optim.Lion([p]).step()")
    prewarm("--from", cache, "--arch=9.0", "--cpu=none", "-o", tmp_path / "fleet.db")
    assert prewarm(
        "--check", "--ops=optim", "--arch=9.0", "--cpu=none", "-o", tmp_path / "fleet.db"
    )["ok"]


def test_from_brings_the_kernels_that_another_gpu_would_choose(tmp_path):
    recorded, fleet = tmp_path / "recorded.db", tmp_path / "fleet.db"
    prewarm("--ops=generation", "--arch=compute_80", "-o", recorded)
    prewarm("--from", recorded, "--arch=compute_90", "-o", fleet)
    assert prewarm("--check", "--ops=generation", "--arch=compute_90", "-o", fleet)["ok"]


def test_from_an_older_release_s_cache_gives_what_this_release_asks_for(tmp_path):
    old = CHECKOUT / "tests/fixtures/format1"
    check = ["prewarm", "--check", "--from", old, "--cpu=x86-64", "-o"]
    (warning,) = warnings_in(cli(*check, shutil.copy(old / "pack.db", tmp_path), status=None))
    assert "another ds_jit release" in warning
    assert prewarm("--from", old, "--cpu=x86-64", "-o", tmp_path / "fleet.db")["migrated"] > 0
    assert not warnings_in(cli(*check, tmp_path / "fleet.db"))
    with contextlib.closing(
        sqlite3.connect(f"{(old / 'pack.db').as_uri()}?immutable=1", uri=True)
    ) as pack:
        fields = dict(
            pack.execute(
                "SELECT tag, value FROM fields "
                "WHERE request = (SELECT request FROM fields WHERE tag = 'define N')"
            )
        )
    program = {"name": fields["name"], "defines": {"N": fields["define N"]}}
    script = f"""
        import ds_jit, numpy
        kernel = ds_jit.Program({fields["source"]!r}, **{program!r}).kernel({fields["kernel"]!r})
        kernel[1](x := numpy.zeros(1, "f4"))
        assert x == {fields["define N"]}"""
    python(script, env={"DS_JIT_CACHE_PATH": tmp_path / "fleet.db", "DS_JIT_COMPILE": "never"})


def test_prewarming_kernel_injection_covers_the_models_that_inject_takes_over(cache):
    check = ["prewarm", "--check", "--json", "--arch=8.0", "--ops=transformer_inference"]
    assert "generation::project" in cli(*check, status=1).stdout


def test_check_fails_on_a_node_without_the_gpu_that_the_pack_is_for(cache, tmp_path):
    no_gpu = {"TORCH_CUDA_ARCH_LIST": None, "CUDA_VISIBLE_DEVICES": ""}
    check = ["prewarm", "--check", "--ops=fused_lion"]
    prewarm("--ops=fused_lion", "--cpu=native")
    cli(*check, env=no_gpu)
    for for_a_gpu in ("--ops=quantizer", "--arch=native"):
        assert "none works here" in cli(*check, for_a_gpu, env=no_gpu, status=1).stderr
    prewarm("--ops=fused_lion", "--cpu=none", "--arch=9.0")
    assert "none works here" in cli(*check, env=no_gpu, status=1).stderr
    cli(*check, "--arch=none", env=no_gpu)


def test_check_fails_if_it_cannot_read_what_it_should_check(cache, tmp_path):
    Worker(env={"DS_JIT_CACHE_DIR": tmp_path / "used"}).expect(compiled=3)
    next((tmp_path / "used").rglob("*.db")).write_bytes(b"damaged")
    prewarm("--from", tmp_path / "used", "--cpu=native")
    assert len(prewarm("--from", tmp_path / "used", "--check", status=1)["unread"]) == 1


def test_one_kernel_s_error_does_not_stop_the_others(tmp_path):
    picky = "#ifndef __SSE4_2__\n#error too old\n#endif" + SAXPY
    python(
        f"import torch, ds_jit; ds_jit.Program({picky!r}).kernel('saxpy')[1](1, *torch.ones(2, 1))"
    )
    result = prewarm("--from", os.environ["DS_JIT_CACHE_DIR"], "--cpu=v1,v2", status=1)
    (failure,) = result["failed"]
    assert "too old" in failure
    assert [entry["target"] for entry in entries(result["pack"]["path"])] == ["x86-64-v2"]


def test_check_is_a_gate_that_compiles_nothing(cache, tmp_path):
    assert len(prewarm("--check", status=1)["missing"]) == CPU_KERNELS
    assert not cache.exists()
    pack = prewarm("--arch=8.0", "--cpu=v2")["pack"]["path"]
    before = snapshot(cache)
    no_compiler = {"DS_JIT_NVRTC": "/nowhere"}
    assert prewarm("--check", "--arch=8.0,8.9", env=no_compiler)["ok"]
    assert prewarm("--check", "--arch=8.0", "-o", pack, env={"DS_JIT_CACHE_DIR": tmp_path})["ok"]
    for more in ("9.0", "8.0+PTX"):
        missing = prewarm("--check", "--arch", more, status=1)["missing"]
        assert ["cached for sm_80" in each["reason"] for each in missing] == [True] * GPU_KERNELS
    assert snapshot(cache) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--ops", "cpu_adam,adam"],
            "no op 'adam'; it has async_io, cpu_adagrad, cpu_adam, cpu_lion",
        ),
        (["--arch", "8,0"], "'8' is not a GPU architecture; write 8.0"),
        (["--arch", "8.5"], "7.5, 8.0, 8.6"),
        (["--cpu", "skylake"], "choose from x86-64, x86-64-v2"),
        (["--from", PROGRAMS], "not a ds_jit cache"),
        (["--from", "/nowhere"], "does not exist"),
        (["--output", __file__], "not a ds_jit pack"),
        (["--output", PROGRAMS], "not a ds_jit pack"),
        (["--ops=cpu_adam", "--cpu=none"], "no kernel for these targets"),
    ],
    ids=str,
)
def test_a_mistake_gets_one_line_and_changes_nothing(cache, arguments, message):
    (line,) = cli("prewarm", *arguments, status=2).stderr.splitlines()
    assert message in line
    assert not cache.exists()


@pytest.mark.parametrize("offload", [[], ["--offload"]], ids=["fused", "offload"])
@pytest.mark.linux
@pytest.mark.slow
def test_training_on_a_newer_host_compiles_and_writes_nothing(device, offload, cache):
    """The pack is for an older CPU level, and the host's NVRTC is not the pack's."""
    if elsewhere := os.environ.get("PACK_FOR_TESTS"):  # From a machine without a GPU.
        cli("cache", "verify", elsewhere)
        cache.mkdir()
        (cache / "kernels.db").symlink_to(elsewhere)
    else:
        major = torch.cuda.get_device_capability()[0] if device == "cuda" else 8
        prewarm("--cpu=x86-64-v2", f"--arch={major}.0")
    before = snapshot(cache)
    env = {**(ON_CPU if device == "cpu" else {}), "DS_JIT_NVRTC": "/nowhere"}
    result = run(sys.executable, PROGRAMS / "train.py", *offload, env=env)
    kernel = "adam_gpu.cu" if device == "cuda" and not offload else "adam_cpu.cpp"
    assert assert_matches_torch(result, kernel)["stats"]["compiled"] == 0
    assert not warnings_in(result)
    assert snapshot(cache) == before


@pytest.mark.linux
def test_a_pack_on_a_read_only_mount_serves_every_op(cache):
    cli("prewarm", "--cpu=x86-64", *(["--arch=native"] if ds_jit._core.local_gpus() else []))
    read_only = [*own_mounts(), "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', cache]
    result = cli("check", under=read_only, env={"DS_JIT_COMPILE": "never"})
    assert not warnings_in(result)
