"""Trains under ZeRO-3 in memory and on NVMe, resumes the second, and prints the losses."""

import json
import sys
from pathlib import Path

import gloo_exit  # noqa: F401

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.
sys.path.insert(0, str(Path(__file__).parents[1]))

import torch  # noqa: E402

from nvme_training import STEPS, start, train  # noqa: E402

folder, options = Path(sys.argv[1]), {"use_gds": "--gds" in sys.argv}
expected = train(start(None, **options), range(STEPS))
engine = start(folder / "first", **options)
losses = train(engine, range(STEPS // 2))
engine.save_checkpoint(folder / "checkpoint")
swapped = sorted({"optimizer" in path.parts for path in (folder / "first").rglob("*.swp")})
losses += train(engine, range(STEPS // 2, STEPS))
engine = start(folder / "second", seed=1, **options)
engine.load_checkpoint(folder / "checkpoint")
resumed = train(engine, range(STEPS // 2, STEPS))
result = {"expected": expected, "losses": losses, "resumed": resumed, "swapped": swapped}
print(json.dumps({**result, "device": engine.device.type}))
torch.distributed.destroy_process_group()
