"""cpu_adam's second process, driven as ZenFlow drives it."""

import sys

import pytest
import torch
import torch.multiprocessing

import ds_jit
from environments import ON_CPU
from support import PROGRAMS, printed_json, run, without_toolchain
from test_adam import HYPER, assert_rounded_from, reference

op = ds_jit.load("cpu_adam")


def work(groups, control):
    op.create_adam(0, *HYPER.values(), True, False)
    handle = op.zenflow_adam_create(0, [0])
    for weights, gradients, moments, stale in groups:
        op.zenflow_adam_register_group(handle, weights, *gradients, *moments.flatten(0, 1), stale)
    op.zenflow_adam_run_worker(handle, control.data_ptr())
    op.zenflow_adam_destroy(handle)


def control_block(groups):
    control = torch.zeros(op.zenflow_adam_ctrl_size(), dtype=torch.uint8).share_memory_()
    op.zenflow_adam_ctrl_init(control.data_ptr(), groups)
    return control


def submit(control, buffer, step, rates):
    others = ([value] * len(rates) for value in [*list(HYPER.values())[1:], 1])
    op.zenflow_adam_submit(control.data_ptr(), buffer, step, rates, *others)


def test_steps_alternate_between_two_sets_of_buffers():
    groups = [
        [
            tensor.share_memory_()
            for tensor in (torch.randn(n), torch.randn(2, n), torch.rand(2, 2, n), torch.zeros(n))
        ]
        for n in (100_001, 7)
    ]
    control, rates = control_block(2), [0.01, 0.02]
    worker = torch.multiprocessing.get_context("spawn").Process(target=work, args=(groups, control))
    worker.daemon = True
    worker.start()
    assert not op.zenflow_adam_wait(control.data_ptr(), 0.01)
    for step in range(1, 8):
        buffer = step % 2
        rows = [(g[buffer].normal_(), p, *moments[:, buffer]) for p, g, moments, _ in groups]
        expected = [reference(row, step, lr=lr) for row, lr in zip(rows, rates, strict=True)]
        idle = [moments[:, 1 - buffer].clone() for _, _, moments, _ in groups]
        submit(control, buffer, step, rates)
        assert op.zenflow_adam_wait(control.data_ptr(), 300)
        for row, exact, (p, _, moments, stale), old in zip(
            rows, expected, groups, idle, strict=True
        ):
            for actual, wanted in zip(row[1:], exact, strict=True):
                assert_rounded_from(actual, wanted)
            assert torch.equal(stale, p)
            assert torch.equal(moments[:, 1 - buffer], old)

    # A completion that nobody waited for is kept, and the stop comes after what was submitted.
    submit(control, 0, 8, rates), submit(control, 1, 9, rates)
    op.zenflow_adam_ctrl_exit(control.data_ptr())
    worker.join(300)
    assert worker.exitcode == 0
    assert [op.zenflow_adam_wait(control.data_ptr(), 0) for _ in range(3)] == [True, True, False]


def test_mistakes_are_named_in_the_training_process():
    control = control_block(1)
    for arguments, message in [
        ((2, 1, [0.1]), "now_state is 2"),
        ((0, 0, [0.1]), "step is 0"),
        ((0, 1, [0.1, 0.1]), "settings for 2 groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            submit(control, *arguments)
    for _ in range(4):
        submit(control, 0, 1, [0.1])
    with pytest.raises(ds_jit.Error, match="4 steps behind"):
        submit(control, 0, 1, [0.1])
    with pytest.raises(ValueError, match="ctrl_init"):
        submit(torch.zeros_like(control), 0, 1, [0.1])
    with pytest.raises(ValueError, match="1 to 1024"):
        control_block(1025)

    op.create_adam(0, *HYPER.values(), True, False)
    with pytest.raises(ValueError, match="stale has 3 elements"):
        op.zenflow_adam_register_group(
            op.zenflow_adam_create(0, []), *torch.ones(7, 4), torch.ones(3)
        )


@pytest.mark.linux
@pytest.mark.slow
def test_deepspeed_trains_with_overlapped_steps(device):
    command = [*without_toolchain(), sys.executable, PROGRAMS / "zenflow.py"]
    result = printed_json(run(*command, env={} if device == "cuda" else ON_CPU))
    assert result["moved"] > 0.9  # The training process itself updates only a tenth.
    assert result["losses"][-1] < 0.9 * result["losses"][0]
