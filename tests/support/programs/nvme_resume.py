"""Resumes from checkpoints with NVMe offload, on the CPU. Its argument is the number of ranks."""

import inspect
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import pytest
import torch.distributed as dist

import ds_jit
from nvme_training import deepspeed, start, train
from ranks import run_on_ranks

BEFORE, AFTER = range(2), range(2, 5)


def act_like_a_gpu():
    """DeepSpeed 0.18.9 swaps only through pinned buffers, and cannot pin one on the CPU."""
    accelerator, pinned = deepspeed.get_accelerator(), {}
    accelerator.is_pinned = lambda tensor: tensor.untyped_storage().data_ptr() in pinned
    accelerator.pin_memory = lambda tensor, **_: pinned.setdefault(tensor.data_ptr(), tensor)
    accelerator.is_fp16_supported = lambda: True  # Otherwise it swaps every dtype as bf16.


def interrupted(folder, steps=BEFORE, **options):
    """Saves a checkpoint, and returns the engine with the losses that follow."""
    engine = start(folder / "first", **options)
    train(engine, steps)
    engine.save_checkpoint(folder / "saved", client_state={"note": "kept"})
    return engine, train(engine, AFTER)


def resumed(folder, engine, **options):
    assert engine.load_checkpoint(folder / "saved", **options)[1]["note"] == "kept"
    return train(engine, AFTER)


def assert_resumes(folder, **options):
    _, expected = interrupted(folder, **options)
    assert resumed(folder, start(folder / "second", seed=1, **options)) == expected


def in_a_fresh_engine_and_in_the_same_one(folder):
    engine, expected = interrupted(folder)
    swaps = map(
        engine.optimizer._swappable_optimizer_subgroup, range(len(engine.optimizer.fp16_groups))
    )
    assert set(swaps) == {False, True}
    assert resumed(folder, start(folder / "second", seed=1)) == expected
    assert resumed(folder, engine) == expected


def from_a_checkpoint_that_was_saved_right_after_loading(folder):
    _, expected = interrupted(folder)
    engine = start(folder / "first", seed=1)
    engine.load_checkpoint(folder / "saved")
    engine.save_checkpoint(folder / "saved", "again", client_state={"note": "kept"})
    assert resumed(folder, start(folder / "third", seed=2)) == expected


def from_before_the_first_step(folder):
    engine, expected = interrupted(folder, steps=[])
    assert resumed(folder, engine) == expected


def with_only_the_optimizer_offloaded(folder):
    schedule = {"type": "WarmupLR", "params": {"warmup_max_lr": 1e-3, "warmup_num_steps": 9}}
    assert_resumes(folder, offloaded=["optimizer"], scheduler=schedule, bf16={"enabled": True})


def with_only_the_parameters_offloaded(folder):
    assert_resumes(folder, offloaded=["param"])


def with_pipelined_swapping(folder):
    assert_resumes(folder, pipelined=True)


def with_frozen_parameters(folder):
    assert_resumes(folder, freezes=True)


def without_the_optimizer_s_state(folder):
    _, expected = interrupted(folder)
    losses = resumed(folder, start(folder / "second", seed=1), load_optimizer_states=False)
    assert losses[0] == expected[0]
    assert losses[1] != expected[1]


def from_deepspeed_s_own_checkpoint_of_frozen_parameters(folder):
    engine = start(folder / "first", freezes=True)
    train(engine, BEFORE)
    engine._get_param_fragment_func = inspect.unwrap(
        deepspeed.DeepSpeedEngine._get_param_fragment_func
    ).__get__(engine)
    engine.save_checkpoint(folder / "saved", client_state={"note": "kept"})
    second = start(folder / "second", freezes=True)
    with pytest.raises(ds_jit.Error, match=r"lacks 1 frozen .* load_module_strict=False"):
        second.load_checkpoint(folder / "saved")
    assert second.global_steps == 0
    with pytest.warns(UserWarning, match="lacks 1 frozen parameters that were on NVMe"):
        assert resumed(folder, second, load_module_strict=False) == train(engine, AFTER)


def from_a_checkpoint_of_an_engine_that_deepspeed_had_resumed(folder):
    deepspeed.zero.Init.param_id = 0  # It names the files, and a new process would start there.
    interrupted(folder)
    deepspeed.zero.Init.param_id = 0
    engine = start(folder / "second")
    inspect.unwrap(deepspeed.DeepSpeedEngine.load_checkpoint)(engine, folder / "saved")
    engine.save_checkpoint(folder / "without state")
    with pytest.raises(ds_jit.Error, match="moments that its optimizer did not hold"):
        engine.load_checkpoint(folder / "without state")
    assert engine.load_checkpoint(folder / "without state", load_optimizer_states=False)[0]


def a_checkpoint_that_does_not_fit_changes_nothing(folder):
    interrupted(folder)
    expected = train(start(folder / "second", seed=1), BEFORE)
    engine = start(folder / "third", seed=1)
    other = start(folder / "fourth", zero={"sub_group_size": 10**9}, offloaded=["optimizer"])
    with pytest.raises(ds_jit.Error, match="sub-groups, not 1"):
        other.load_checkpoint(folder / "saved")
    moment = next((folder / "saved").rglob(f"rank0{dist.get_rank()}/exp_avg_sq*"))
    moment.write_bytes(moment.read_bytes()[:4096])
    with pytest.raises(ds_jit.Error, match="has 4096 bytes"):
        engine.load_checkpoint(folder / "saved")
    moment.unlink()
    with pytest.raises(ds_jit.Error, match=f"lacks .*{moment.name}"):
        engine.load_checkpoint(folder / "saved")
    assert engine.load_checkpoint(folder / "nowhere") == (None, None)
    assert engine.global_steps == 0
    assert train(engine, BEFORE) == expected


ON_ANY_RANKS = [in_a_fresh_engine_and_in_the_same_one, with_frozen_parameters]
ON_ONE_RANK = [
    from_a_checkpoint_that_was_saved_right_after_loading,
    from_before_the_first_step,
    with_only_the_optimizer_offloaded,
    with_only_the_parameters_offloaded,
    with_pipelined_swapping,
    without_the_optimizer_s_state,
    from_deepspeed_s_own_checkpoint_of_frozen_parameters,
    from_a_checkpoint_of_an_engine_that_deepspeed_had_resumed,
    a_checkpoint_that_does_not_fit_changes_nothing,
]
ranks = int(sys.argv[1])
if deepspeed.__version__ == "0.18.9":
    act_like_a_gpu()
run_on_ranks(ON_ANY_RANKS + (ON_ONE_RANK if ranks == 1 else []), ranks)
