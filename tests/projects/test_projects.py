"""Other projects' extensions, unchanged from PyPI."""

import sys

import projects
import pytest
import torch

from ds_jit import _core, cpp_extension
from support import CHECKOUT, python, run, without_toolchain

CALLED = [name.removeprefix("call_") for name in vars(projects) if name.startswith("call_")]


@pytest.mark.parametrize("name", projects.ARGUMENTS)
def test_the_host_code_links_and_each_kernel_template_compiles(name):
    jobs = cpp_extension.load(name, **projects.ARGUMENTS[name]).__ds_jit_extension__.jobs()
    one_of_each = {job.kernel.partition("<")[0]: job for job in jobs if job.is_for_gpu}
    tasks = _core.plan([], [], list(one_of_each.values()), [], _core.gpus("9.0"))[0]
    work = _core.Prewarm(tasks, None)
    outcomes = {work.run(task) for task in range(len(tasks))}
    assert outcomes == (set() if name == "quanto_cpp" else {"compiled"})


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n == "quanto_cpp" else pytest.mark.gpu) for n in CALLED]
)
def test_results_are_those_of_torchs_build(name, tmp_path):
    env = {
        "PYTHONPATH": CHECKOUT / "benchmarks",
        "TORCH_EXTENSIONS_DIR": CHECKOUT / "build/peers/projects",
    }
    program = [sys.executable, projects.__file__, name]
    sandbox = [*without_toolchain(), "--keep-wheels-headers"]  # Those of ds-jit[headers].
    run(*sandbox, *program, "ds_jit", tmp_path / "ours", env=env)
    env["DS_JIT_EXTENSIONS"] = "never"
    run(*program, "torch", tmp_path / "theirs", env=env, timeout=1800)
    torch.testing.assert_close(torch.load(tmp_path / "ours"), torch.load(tmp_path / "theirs"))


@pytest.mark.parametrize(
    "script",
    [
        """import optimum.quanto, torch
from optimum.quanto.library.extensions.cpp import ext
assert ext.lib.unpack(torch.tensor([0x21], dtype=torch.uint8), 4).tolist() == [1, 2]""",
        f"""import runpy
runpy.run_path({str(projects.ROOT / "basicsr/ops/fused_act/fused_act.py")!r})
import fused
assert callable(fused.fused_bias_act)""",
        """import rwkv.model, torch
assert torch.ops.rwkv.gemm_fp16_cublas""",
    ],
    ids=["quanto", "basicsr", "rwkv"],
)
def test_the_projects_own_loader_needs_no_toolchain(script):
    env = {"PYTHONPATH": projects.ROOT, "BASICSR_JIT": True, "RWKV_CUDA_ON": 1, "RWKV_JIT_ON": 0}
    sandbox = [*without_toolchain(), "--keep-wheels-headers"]  # RWKV includes torch's cuBLAS.
    python("import ds_jit\n" + script, under=sandbox, env=env)
