"""Imports DeepSpeed and runs its probes. Prints their answers and the programs that started."""

import json
import os
import sys

started = []


def record(event, details):
    if event == "subprocess.Popen":
        started.append(" ".join(map(str, details[1])))


import torch  # noqa: E402

sys.addaudithook(record)

import ds_jit  # noqa: E402, F401, I001
import deepspeed  # noqa: E402
from deepspeed.ops.op_builder.all_ops import ALL_OPS  # noqa: E402

answers = {name: builder.is_compatible() for name, builder in ALL_OPS.items()}
answers.pop("deepspeed_not_implemented", None)
found = {"answers": answers, "recorded": deepspeed.ops.__compatible_ops__, "started": started}

if "--fork" in sys.argv:
    if os.fork() == 0:
        x = torch.ones(4, device="cuda", requires_grad=True)
        x.grad = torch.ones_like(x)
        deepspeed.ops.adam.FusedAdam([x], lr=0.5).step()
        os._exit(0 if torch.allclose(x, torch.full_like(x, 0.5)) else 1)
    found["child"] = os.wait()[1]
print(json.dumps(found))
