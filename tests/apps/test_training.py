"""The main job: unmodified DeepSpeed trains where nothing can be built."""

import sys

import pytest

from environments import ON_CPU
from support import PROGRAMS, assert_matches_torch, python, run, without_toolchain

TRAIN = PROGRAMS / "train.py"


def train(device, *arguments, launcher=(), **options):
    env = {} if device == "cuda" else ON_CPU
    return run(
        *without_toolchain(), sys.executable, *launcher, TRAIN, *arguments, env=env, **options
    )


def test_the_sandbox_hides_the_toolchain():
    python(
        """
        import os, shutil, sysconfig
        tools = "cc c++ gcc g++ clang ld as ninja nvcc".split()
        for path in (None, "/usr/bin", "/usr/local/cuda/bin", sysconfig.get_path("scripts")):
            assert not [tool for tool in tools if shutil.which(tool, path=path)]
        assert not os.path.exists("/usr/include/stdio.h")
        assert not os.path.exists("/usr/local/cuda/include/cuda.h")
        """,
        under=without_toolchain(),
    )


def test_zero_offload_matches_torch_and_compiles_only_once(device, cache):
    first = assert_matches_torch(train(device, "--offload"), "adam_cpu.cpp")
    second = assert_matches_torch(train(device, "--offload"), "adam_cpu.cpp")
    assert first["device"] == device
    assert (first["stats"]["compiled"], first["stats"]["cache_hits"]) == (1, 0)
    assert (second["stats"]["compiled"], second["stats"]["cache_hits"]) == (0, 1)


def test_fused_adam_matches_torch(device):
    assert_matches_torch(train(device), "adam_gpu.cu" if device == "cuda" else "adam_cpu.cpp")


@pytest.mark.slow
def test_zero_3_offload_in_bf16_follows_torch(device):
    result = train(device, "--offload", "--stage=3", "--bf16")
    assert_matches_torch(result, "adam_cpu.cpp", tolerance=2e-2)


def test_two_ranks_under_torchrun_match_torch():
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    trained = assert_matches_torch(train("cpu", "--offload", launcher=torchrun), "adam_cpu.cpp")
    assert trained["ranks"] == 2


@pytest.mark.parametrize("arguments", [["--offload"], []], ids=["offload", "fused"])
@pytest.mark.slow
def test_deepspeed_alone_fails_there(device, arguments):
    # Under torchrun, so that it gets past MPI discovery and as far as building.
    torchrun = ["-m", "torch.distributed.run", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    result = train(device, "--no-import", *arguments, launcher=torchrun, status=1)
    assert "Unable to JIT load" in result.stderr or "MissingCUDAException" in result.stderr
