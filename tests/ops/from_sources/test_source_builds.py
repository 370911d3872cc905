"""The ops that run from DeepSpeed's sources, as far as they work without a GPU.

tests/projects compiles all of their kernels.
"""

import json
import re
import sys
from types import ModuleType, SimpleNamespace

import pytest
import torch

import ds_jit
from ds_jit import _cli, _core, _installation, _machine
from ds_jit._check.cases.from_sources import CASES
from ds_jit._check.formulas.from_sources import random_fp6
from ds_jit.cpp_extension import _build
from ds_jit.cpp_extension._compile import compile_kernels
from ds_jit.deepspeed.ops import layer_kernels, ops_by_name, own_sources
from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES, NOT_PROVIDED
from support import PROGRAMS, printed_json, run

pytestmark = [pytest.mark.linux, pytest.mark.xdist_group("source_builds")]


def command(capsys, *arguments):
    status = _cli.main(arguments)
    return status, *capsys.readouterr()


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        pytest.param(
            "inference_core_ops", ["fused_ln<__half", "QUANT_GEMM_Kernel<"], marks=pytest.mark.slow
        ),
        ("transformer", ["dropout_kernel("]),
    ],
)
def test_the_host_code_links_and_kernels_compile(name, kernels):
    jobs = ops_by_name.jobs_of(name)
    chosen = [next(job for job in jobs if job.kernel.startswith(each)) for each in kernels]
    tasks = _core.plan([], [], chosen, [], _core.gpus("8.0"))[0]
    work = _core.Prewarm(tasks)
    for task in range(len(tasks)):
        work.run(task)
    assert all(job.is_cached() for job in chosen)


def test_the_first_layer_compiles_its_dtypes_kernels_unless_they_were_prewarmed(cache, monkeypatch):
    jobs = ops_by_name.jobs_of("transformer")
    of_gelu = [job for job in jobs if "gelu" in job.kernel]
    monkeypatch.setattr(_core, "local_gpus", lambda: _core.gpus("8.0"))
    monkeypatch.setattr(_build, "extension_of", lambda _: SimpleNamespace(jobs=lambda: of_gelu))
    op = ModuleType("transformer")
    op.create_transformer_layer_fp16 = op.create_transformer_layer_fp32 = max
    layer_kernels.compile_with_first_layer(op)
    compile_kernels([job for job in of_gelu if job.kernel.startswith("d_gelu_func(float")])

    assert op.create_transformer_layer_fp16(1, 2) == op.create_transformer_layer_fp32(2, 1) == 2
    assert {re.match(r"\w+\(\w+", job.kernel)[0] for job in of_gelu if job.is_cached()} == {
        *("d_gelu_func(float", "d_gelu_func(__half", "fused_bias_gelu(__half")
    }


def test_the_fp6_kernel_multiplies_on_gpus_after_ada(cache):
    jobs = ops_by_name.jobs_of("inference_core_ops")
    fp6 = next(job for job in jobs if job.kernel.startswith("QUANT_GEMM_Kernel<"))
    _core.Prewarm(_core.plan([], [], [fp6], [], _core.gpus("compute_90"))[0]).run(0)
    assert any(b"mma.sync" in file.read_bytes() for file in cache.rglob("*+compute_90+ptxas*.db"))


def test_fp6_weights_are_packed_into_six_bits_and_others_are_refused():
    pack, weight = ds_jit.load("inference_core_ops").preprocess_weight, random_fp6(64, 128)
    two, four = pack(weight)
    assert (two.nbytes, four.nbytes) == (weight.numel() // 4, weight.numel() // 2)
    assert torch.equal(pack(-weight)[0] ^ two, torch.full_like(two, 0b10101010))  # The signs.
    assert torch.equal(pack(-weight)[1], four)
    with pytest.raises(ValueError, match="out of range for FP6"):
        pack(weight + 30)


def test_views_share_the_memory_of_their_buffer():
    views = [case for case in CASES["ragged_ops"]("cpu") if "view" in case.name]
    assert len(views) == 2
    for case in views:
        case.run(ds_jit.load("ragged_ops"))


def test_a_pack_serves_a_machine_that_may_not_compile(capsys, monkeypatch, tmp_path):
    options = ["prewarm", "--ops", "ragged-ops", "--cpu", "native", "-o", str(tmp_path / "ops.db")]
    monkeypatch.setattr(_core, "add_cache", lambda _: None)  # It would last for the process.
    monkeypatch.setattr(_machine, "why_no_gpu", lambda: None)
    monkeypatch.setenv("DS_JIT_COMPILE", "never")
    status, printed, _ = command(capsys, *options, "--json")
    assert (status, json.loads(printed)["kernels"]) == (0, 3)  # Two files and a bridge.

    monkeypatch.setenv("DS_JIT_CACHE_DIR", str(tmp_path / "empty"))
    assert "ds-jit prewarm --ops ragged_ops" in ds_jit.available("ragged_ops").reason
    monkeypatch.setenv("DS_JIT_CACHE_PATH", str(tmp_path / "ops.db"))
    assert ds_jit.available("ragged_ops")
    assert command(capsys, *options, "--check")[0] == 0
    monkeypatch.setattr(_build, "_latest", {})  # A GPU test may have loaded it.
    status, _, error = command(capsys, "prewarm", "--ops", "stochastic_transformer", "--check")
    assert (status, "missing: the host code of stochastic_transformer" in error) == (1, True)
    assert not (tmp_path / "empty").exists()


def test_without_cublas_headers_load_raises_so_that_callers_can_fall_back(cache, monkeypatch):
    monkeypatch.setattr(_installation, "header_folders_of", lambda _: [])
    monkeypatch.setattr(_machine, "why_no_gpu", lambda: None)
    monkeypatch.setattr(own_sources, "loaded", {})
    with pytest.raises(ds_jit.UnavailableError, match=r"transformer op: .*install nvidia-cublas"):
        ds_jit.load("transformer")
    assert [name for name in FROM_SOURCES if ds_jit.available(name)] == ["fused_glu", "ragged_ops"]


def test_without_deepspeed_they_say_so_and_check_skips_them(capsys, monkeypatch):
    monkeypatch.setattr(ops_by_name, "find_spec", lambda _: None)
    monkeypatch.setattr(ops_by_name, "_machine", SimpleNamespace(why_no_gpu=lambda: None))
    monkeypatch.setattr(own_sources, "loaded", {})
    monkeypatch.setattr(_core, "op_names", lambda: ["utils"])
    remedy = "ds-jit install-deepspeed"
    with pytest.raises(ds_jit.UnavailableError, match=remedy):
        ds_jit.load("transformer")
    assert remedy in ds_jit.available("fused_glu").reason
    assert remedy in command(capsys, "prewarm", "--ops", "transformer")[2]
    status, printed, _ = command(capsys, "check", "--json")
    checks = json.loads(printed)["checks"]
    assert status == 0
    assert {each["name"] for each in checks if remedy in (each["reason"] or "")} == {*FROM_SOURCES}


def test_report_says_where_each_op_comes_from_or_why_it_does_not(capsys, monkeypatch):
    monkeypatch.setenv("DS_JIT_DISABLE", "1")
    rows = {line.partition(" ")[0]: line for line in command(capsys, "report")[1].splitlines()}
    assert "ds_jit's kernels" in rows["fused_adam"]
    assert all("DeepSpeed's sources" in rows[name] for name in FROM_SOURCES)
    for name, reason in NOT_PROVIDED.items():
        assert reason in rows[name]
        assert reason in ds_jit.available(name).reason


def test_every_op_has_cases():
    assert CASES.keys() == FROM_SOURCES.keys()


@pytest.mark.slow
def test_an_op_of_a_later_deepspeed_is_tried_but_not_promised(tmp_path):
    program = [sys.executable, PROGRAMS / "later_ops.py", tmp_path]
    found = printed_json(run(*program, env={"PATH": tmp_path, "DS_ACCELERATOR": "cpu"}))
    assert found["answer"] == 42
    assert found["compatible"] == {"good": False, "bad_host": False, "bad_kernel": False}
    assert "would try" in found["why"]
    assert "bad_host.cu:1" in found["errors"]["bad_host"]
    assert "undeclared identifier 'absent'" in found["errors"]["bad_kernel"]
    assert NOT_PROVIDED["dc"] in found["errors"]["dc"]
