"""`zero_optimization.reflow`, through DeepSpeed's engine and its Reflow optimizers."""

import json
import sys

import pytest

import peers
from ds_jit.deepspeed.adapters.communication import LOOPBACK
from environments import ON_CPU, free_port
from support import PROGRAMS, printed_json, run, without_toolchain

pytestmark = pytest.mark.linux

# Clipping makes Reflow preview a step twice, and accumulation adds gradients on the CPU.
CASES = [
    ["AdamW", "bf16", {"gradient_clipping": 0, "ready_work": True}],
    ["AdamW", "fp16", {"gradient_accumulation_steps": 2, "gradient_clipping": 0.1}],
    ["Lion", "bf16", {"gradient_accumulation_steps": 2}],
]


def with_reflow(cases, **options):
    return [[*case[:2], case[2] | {"zero": {"reflow": options}}] for case in cases]


def train(cases, device, under=(), **env):
    command = [*under, sys.executable, PROGRAMS / "reflow.py", json.dumps(cases)]
    return printed_json(run(*command, env=env | ({} if device == "cuda" else ON_CPU)))["runs"]


def assert_trains_alike(reflowed, others):
    for ours, other in zip(reflowed, others, strict=True):
        assert ours["ours"]
        assert ours["class"].startswith("Reflow")
        assert ours["losses"] == pytest.approx(other["losses"], rel=2e-3)
        assert ours["losses"][-1] < 0.9 * ours["losses"][0]


@pytest.mark.slow
def test_reflow_trains_as_plain_offload_does(device):
    runs = train(with_reflow(CASES) + CASES, device, without_toolchain())
    assert runs[0]["batches"] > 0
    assert not any(plain["class"].startswith("Reflow") for plain in runs[len(CASES) :])
    assert_trains_alike(runs[: len(CASES)], runs[len(CASES) :])


@pytest.mark.gpu
def test_ranges_longer_than_a_chunk_train_alike():
    """Given several cores, DeepSpeed sends these through ReadyWork."""
    settings = {"width": 2048, "gradient_clipping": 0}
    cases = [[optimizer, "bf16", settings] for optimizer in ("AdamW", "Lion")]
    runs = train(with_reflow(cases, h2d_chunk_size_mib=1) + cases, "cuda")
    assert_trains_alike(runs[: len(cases)], runs[len(cases) :])


@pytest.mark.slow
def test_reflow_trains_as_on_deepspeeds_own_build(device):
    if not all(peers.library_of(f"reflow_cpu_{rule}").exists() for rule in ("adam", "lion")):
        pytest.skip("needs DeepSpeed's own builds, which benchmarks/reflow.py makes")
    own_build = {"DS_JIT_DISABLE": 1, "TORCH_NO_COMPILER_WRAPPER": 1}
    own_build |= {"TORCH_EXTENSIONS_DIR": peers.BUILDS / "native"}
    rank = LOOPBACK | {"MASTER_PORT": free_port()}
    theirs = train(with_reflow(CASES), device, **own_build, **rank)
    assert not any(each["ours"] for each in theirs)
    assert_trains_alike(train(with_reflow(CASES), device), theirs)
