"""Runs the cases of `ds-jit check` on older GPUs' code, and under compute-sanitizer."""

import shutil

import pytest
import torch

from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES
from source_ops import load_or_skip
from support import cli, printed_json, python, shipped_gpu_kernels

pytestmark = pytest.mark.gpu
ON_TENSOR_CORES = ["ragged_device_ops", "cutlass_ops", "evoformer_attn"]
WITH_SOURCES = ["inference_core_ops", "transformer", "fused_glu"]

# racecheck itself fails on the libraries' kernels for Hopper's tensor cores, so it gets the cases
# that launch none of those.
WITHOUT_LIBRARIES = {
    "generation": "tokens=1",
    "inference_core_ops": "activation|norms|fp6",
    "transformer": "float32",
}
# It warns that a warp of DeepSpeed's layer norms reads a sum which its first lane overwrites later,
# because only shuffles come between the two.
ORDERED_BY_SHUFFLES = ["fused_ln", "fused_residual_ln"]

CHECK = """
    import json, re, torch, ds_jit
    from ds_jit._check import runner
    from ds_jit._check.cases import CASES, from_sources
    torch.manual_seed(0)
    op = {op!r}
    cases = (CASES | from_sources.CASES)[op]("cuda")
    cases = [case for case in cases if re.search({wanted!r}, case.name)]
    if op in CASES:
        verdicts = runner.judge(op, "cuda", cases)
        reasons = [each.reason for each in verdicts if each.reason != "no case launched it"]
    else:
        reasons = [runner.first_failure(op, "cuda", cases)]
    targets = [kernel["target"] for kernel in ds_jit.stats()["kernels"]]
    targets = [target for target in targets if not target.startswith("x86")]
    print(json.dumps(dict(failures=list(filter(None, reasons)), targets=targets)))
"""


def targets_of_passing_run(op, wanted="", **options):
    """Has an entry for each kernel that ran. Also returns what the process printed."""
    finished = python(CHECK.format(op=op, wanted=wanted), **options)
    result = printed_json(finished)
    assert result["failures"] == []
    return result["targets"], finished.stdout


def compile_kernels_of(op, wanted="", architecture=None):
    """Returns how many of them the cases launch."""
    if op in FROM_SOURCES:  # The cases use few of the hundreds that it has.
        load_or_skip(op)
        return len(targets_of_passing_run(op, wanted)[0])
    cli("prewarm", f"--ops={op}")
    major, minor = torch.cuda.get_device_capability()
    return len(shipped_gpu_kernels(architecture or 10 * major + minor, [op]))


@pytest.mark.parametrize(
    ("op", "target"),
    [
        ("generation", "compute_75"),
        ("generation", "compute_86"),
        *((op, "compute_80") for op in ON_TENSOR_CORES + WITH_SOURCES),
    ],
)
def test_an_older_architecture_s_code_is_right_too(op, target, cache, tmp_path):
    kernels = compile_kernels_of(op, architecture=int(target.removeprefix("compute_")))
    pack = tmp_path / "ptx.db"
    cli("prewarm", f"--from={cache}", f"--arch={target}", "--cpu=native", "-o", pack)
    only_the_pack = {"DS_JIT_CACHE_DIR": tmp_path / "empty", "DS_JIT_CACHE_PATH": pack}
    targets, _ = targets_of_passing_run(op, env={**only_the_pack, "DS_JIT_COMPILE": "never"})
    assert kernels > 0
    assert targets == [target] * kernels


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize("op", ["generation", *ON_TENSOR_CORES, *WITH_SOURCES])
def test_compute_sanitizer_finds_nothing(op, tool):
    wanted, excluded = "", ["2at", "nvjet", "xmma"]
    # With torch's caching allocator, an access just past a tensor would be valid.
    env = {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1}
    if tool == "racecheck" and op in WITHOUT_LIBRARIES:
        wanted, excluded = WITHOUT_LIBRARIES[op], excluded + ORDERED_BY_SHUFFLES
        env["NVIDIA_TF32_OVERRIDE"] = 0
    kernels = compile_kernels_of(op, wanted)
    if (op, tool) == ("generation", "racecheck"):
        kernels -= 12  # Those for prompts, which have no shared memory.
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=9"]
    if op in FROM_SOURCES:
        # CUDA's runtime recovers from an error of its own at each kernel's first launch.
        sanitizer += ["--report-api-errors=no"]
        sanitizer += [f"--kernel-name-exclude=kns={name}" for name in excluded]
    else:
        sanitizer += ["--kernel-name=kns=ds_jit"]
    targets, printed = targets_of_passing_run(op, wanted, under=sanitizer, env=env)
    assert len(targets) >= kernels > 0
    assert "SUMMARY: 0" in printed
