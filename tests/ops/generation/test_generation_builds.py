"""Runs the cases of `ds-jit check` on older GPUs' code, and under compute-sanitizer."""

import shutil

import pytest

from support import cli, printed_json, python

pytestmark = pytest.mark.gpu

CHECK = """
    import json, torch, ds_jit
    from ds_jit._references import CASES, runner
    torch.manual_seed(0)
    verdicts = runner.judge("generation", "cuda", CASES["generation"]("cuda"))
    failures = [each for each in verdicts if each.status != "passed"]
    targets = sorted({kernel["target"] for kernel in ds_jit.stats()["kernels"]})
    print(json.dumps({"failures": failures, "targets": targets}))
"""


@pytest.mark.parametrize("target", ["compute_75", "compute_86"])
def test_an_older_architecture_s_code_is_right_too(target, cache, tmp_path):
    cli("prewarm", "--ops=generation", f"--arch={target}", "-o", pack := tmp_path / "ptx.db")
    finished = python(CHECK, env={"DS_JIT_CACHE_PATH": pack, "DS_JIT_COMPILE": "never"})
    assert printed_json(finished) == {"failures": [], "targets": [target]}


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(tool):
    cli("prewarm", "--ops=generation")
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=9"]
    sanitizer += ["--kernel-name=kns=generation"]
    # With torch's caching allocator, an access just past a tensor would be valid.
    finished = python(CHECK, under=sanitizer, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": 1})
    assert printed_json(finished)["failures"] == []
    assert "SUMMARY: 0" in finished.stdout
