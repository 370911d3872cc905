"""ds_jit.optim among torch's other tools, and DeepSpeed's optimizers through its engine."""

import contextlib
import copy
import math
import sys

import pytest
import torch

from ds_jit import optim
from environments import ON_CPU
from optim_cases import CASES, FIVE, give_gradients, parameters
from support import PROGRAMS, printed_json, run, without_toolchain


@contextlib.contextmanager
def no_waiting_for(device):
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("unscale_first", [False, True])
@pytest.mark.parametrize("name", FIVE)
def test_a_fused_step_unscales_and_skips_without_waiting(name, unscale_first, device):
    kind, _, settings = CASES[name]
    params = parameters([5000, 3], device)
    same = copy.deepcopy(params)
    optimizer, reference = kind(params, **settings, fused=True), kind(same, **settings)
    if not hasattr(optimizer, "_step_supports_amp_scaling"):
        pytest.skip("under this torch, GradScaler unscales for a fused Adagrad too")
    scaler = torch.amp.GradScaler(device, init_scale=1024)
    for number, overflows in enumerate([True, False, True, False, False]):
        give_gradients(same)
        optimizer.zero_grad()
        loss = sum((p * other.grad).sum() for p, other in zip(params, same, strict=True))
        scaler.scale(loss).backward()
        if overflows:
            params[1].grad[0] = math.inf
        else:
            reference.step()
        with no_waiting_for(device if number > 0 else "cpu"):  # The first step makes the state.
            if unscale_first:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
    assert scaler.get_scale() == 256
    ours = [params, [p.grad for p in params], [optimizer.state[p] for p in params]]
    theirs = [same, [p.grad for p in same], [reference.state[p] for p in same]]
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("name", FIVE)
def test_a_captured_step_counts_and_follows_a_tensor_lr(name):
    kind, _, settings = CASES[name]
    params, lr = parameters([5000], "cuda"), torch.tensor(0.01, device="cuda")
    give_gradients(params)
    same = copy.deepcopy(params)
    same[0].grad = params[0].grad
    optimizer, reference = kind(params, **settings | {"lr": lr}), kind(same, **settings)
    optimizer.step(), reference.step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        optimizer.step()
    for rate in (0.02, 0.005):
        lr.fill_(rate)
        reference.param_groups[0]["lr"] = rate
        graph.replay(), reference.step()
    assert torch.equal(params[0], same[0])


@pytest.mark.gpu
@pytest.mark.parametrize("name", FIVE)
def test_a_step_takes_no_memory_in_proportion_to_the_model(name):
    optimizer = CASES[name][0](params := parameters([2**26], "cuda"))
    give_gradients(params)
    optimizer.step()
    torch.cuda.reset_peak_memory_stats()
    optimizer.step()
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() < 2**16


@pytest.mark.linux  # Wine cannot connect the ranks.
@pytest.mark.slow
def test_two_ddp_ranks_stay_identical_and_follow_one_process(device):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    result = printed_json(run(sys.executable, *torchrun, PROGRAMS / "ddp.py", device))
    assert result.keys() == set(optim.__all__)
    for outcome in result.values():
        assert outcome["identical"]
        assert outcome["identical when stochastic"]
        assert outcome["moved"]  # Both runs use ds_jit, so they would also agree on doing nothing.
        assert outcome["losses"] == pytest.approx(outcome["expected"], rel=1e-3)


def test_the_transformers_trainer_trains_and_resumes(tmp_path, device):
    transformers = pytest.importorskip("transformers")
    shape = {"n_embd": 16, "n_layer": 1, "n_head": 2, "vocab_size": 50, "n_positions": 8}
    tokens = [{"input_ids": row, "labels": row} for row in torch.randint(50, (32, 8))]

    def train(kind, resume=None):
        torch.manual_seed(0)
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**shape)).to(device)
        arguments = transformers.TrainingArguments(
            str(tmp_path / kind.__module__),
            max_steps=6,
            save_steps=3,
            use_cpu=device == "cpu",
            report_to=[],
        )
        optimizers = (kind(model.parameters(), lr=0.01), None)
        transformers.Trainer(model, arguments, train_dataset=tokens, optimizers=optimizers).train(
            resume
        )
        return model.transformer.wte.weight

    ours = train(optim.AdamW)
    torch.testing.assert_close(ours, train(torch.optim.AdamW), rtol=0, atol=1e-5)
    resumed = train(optim.AdamW, str(tmp_path / "ds_jit.optim/checkpoint-3"))
    torch.testing.assert_close(resumed, ours, rtol=0, atol=1e-6)


@pytest.mark.linux
def test_each_op_trains_and_resumes_under_zero_1_to_3(device, tmp_path):
    command = [*without_toolchain(), sys.executable, PROGRAMS / "every_optimizer.py", tmp_path]
    result = printed_json(run(*command, env={} if device == "cuda" else ON_CPU))
    classes = ["FusedAdam", "FusedLion", "FusedLamb"]
    classes += ["DeepSpeedCPUAdam", "DeepSpeedCPULion", "DeepSpeedCPUAdagrad"]
    assert list(result["runs"]) == [f"{name} {stage}" for name in classes for stage in (1, 2, 3)]
    for name, outcome in result["runs"].items():
        assert outcome["losses"] == pytest.approx(outcome["expected"], rel=2e-4), name
        assert outcome["losses"][-1] < 0.95 * outcome["losses"][0], name
    fused = "gpu.cu" if device == "cuda" else "cpu.cpp"
    files = {f"{rule}_{fused}" for rule in ("adam", "lion", "lamb")}
    assert set(result["files"]) == files | {
        f"{rule}_cpu.cpp" for rule in ("adam", "lion", "adagrad")
    }
