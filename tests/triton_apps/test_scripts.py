"""Scripts that launch Triton kernels give the same results with no toolchain as with gcc."""

import os
import sys
from pathlib import Path

import pytest

import packages
from support import printed_json, run, without_toolchain

LIBRARIES = packages.FOLDER / "triton_apps/site-packages"
SCRIPTS = ["sft", "dpo", "grpo", "liger", "compiled_step", "static_cache", "deepspeed_kernels"]


@pytest.mark.gpu
@pytest.mark.parametrize("script", SCRIPTS)
def test_results_are_those_of_gcc_s_build(script, tmp_path):
    def run_script(name, *prefix):
        folders = [LIBRARIES, *filter(None, [os.environ.get("PYTHONPATH")])]
        env = {
            "PYTHONPATH": os.pathsep.join(map(str, folders)),
            "TRITON_CACHE_DIR": tmp_path / name / "triton",
            "TORCHINDUCTOR_CACHE_DIR": tmp_path / name / "inductor",
            "TORCHINDUCTOR_COMPILE_THREADS": 2,
        }
        program = Path(__file__).with_name("scripts.py")
        return printed_json(run(*prefix, sys.executable, program, script, env=env, cwd=tmp_path))

    ours, theirs = run_script("ours", *without_toolchain()), run_script("theirs")
    print(ours, theirs)
    assert ("cuda_utils" in ours["built"], "cuda_utils" in theirs["built"]) == (True, False)
    assert any(theirs["results"])
    assert ours["results"] == pytest.approx(theirs["results"], rel=1e-4)
