"""Runs the cases of `ds-jit check` on older GPUs' code, and under compute-sanitizer."""

import shutil

import pytest

from ds_jit import _core
from support import cli, printed_json, python

pytestmark = pytest.mark.gpu
VARIANTS = len(_core.op_kernels("generation", "cuda"))

CHECK = """
    import json, torch, ds_jit
    from ds_jit._references import CASES, runner
    torch.manual_seed(0)
    cases = [case for case in CASES["generation"]("cuda") if {wanted!r} in case.name]
    verdicts = runner.judge("generation", "cuda", cases)
    failures = [each for each in verdicts if each.reason not in (None, "no case launched it")]
    passed = sum(each.status == "passed" for each in verdicts)
    targets = sorted(set(kernel["target"] for kernel in ds_jit.stats()["kernels"]))
    print(json.dumps(dict(failures=failures, passed=passed, targets=targets)))
"""


@pytest.mark.parametrize("target", ["compute_75", "compute_86"])
def test_an_older_architecture_s_code_is_right_too(target, cache, tmp_path):
    cli("prewarm", "--ops=generation", f"--arch={target}", "-o", pack := tmp_path / "ptx.db")
    finished = python(
        CHECK.format(wanted=""), env={"DS_JIT_CACHE_PATH": pack, "DS_JIT_COMPILE": "never"}
    )
    assert printed_json(finished) == {"failures": [], "passed": VARIANTS, "targets": [target]}


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(tool):
    cli("prewarm", "--ops=generation")
    # racecheck itself fails on the libraries' 16-bit kernels, which only prompts use. It is about
    # shared memory, of which the generation kernel for prompts has none.
    program = CHECK.format(wanted="tokens=1" if tool == "racecheck" else "")
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=9"]
    sanitizer += ["--kernel-name=kns=ds_jit"]
    # With torch's caching allocator, an access just past a tensor would be valid.
    finished = python(program, under=sanitizer, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": 1})
    result = printed_json(finished)
    assert result["failures"] == []
    assert result["passed"] >= VARIANTS - (10 if tool == "racecheck" else 0)
    assert "SUMMARY: 0" in finished.stdout
