"""ds_jit.optim on two ranks. The programs assert, and name the scenarios that passed."""

import sys

import pytest
import torch

from environments import ON_CPU
from support import PROGRAMS, printed_json, run, warnings_in, without_toolchain

pytestmark = pytest.mark.linux  # Wine cannot connect the ranks.


@pytest.mark.slow
def test_fsdp2_and_tensor_parallelism(device):
    ranks = 2 if device == "cpu" else min(2, torch.cuda.device_count())
    result = run(sys.executable, PROGRAMS / "sharded_optim.py", device, ranks)
    assert len(printed_json(result)) == 9


@pytest.mark.slow
def test_deepspeed_accelerate_the_trainer_and_lightning(tmp_path):
    pytest.importorskip("lightning")
    command = [*without_toolchain(), sys.executable, PROGRAMS / "frameworks.py"]
    result = run(*command, env=ON_CPU, cwd=tmp_path)
    assert len(printed_json(result)) == 5
    assert warnings_in(result) == []
