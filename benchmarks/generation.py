"""GPT-2 of XTTS's size with DeepSpeed's kernel injection, on ds_jit's op and on DeepSpeed's own."""

import copy
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

import torch

import ds_jit
import packages
import peers
from timing import median_times

PROMPT, NEW, LONG_PROMPT = 128, 64, 1024
OP = "transformer_inference"

sys.path.insert(0, str(packages.installed("transformers==4.51.3")))


def make_model() -> Any:
    import transformers

    config = transformers.GPT2Config(
        n_layer=30, n_embd=1024, n_head=16, n_positions=2048, vocab_size=1026, eos_token_id=None
    )
    with torch.device("cuda"):
        return transformers.GPT2LMHeadModel(config).eval()


def inject(model: Any, op: Any, dtype: Any) -> Any:
    import deepspeed
    from deepspeed.ops.transformer.inference.op_binding.base import BaseOp

    BaseOp.inference_module = op
    settings = {"dtype": dtype, "replace_with_kernel_inject": True, "max_out_tokens": 2048}
    return deepspeed.init_inference(copy.deepcopy(model), **settings).module


def first_token() -> None:
    model = inject(make_model(), ds_jit.load(OP), torch.float32)
    tokens = torch.ones(1, PROMPT, dtype=torch.long, device="cuda")
    seconds = []
    for count in (1, 2):
        model.generate(tokens, max_new_tokens=count, pad_token_id=0)
        seconds.append(ds_jit.stats()["compile_seconds"])
    print(json.dumps(seconds))


def compare(dtype_name: str) -> None:
    model, dtype = make_model(), getattr(torch, dtype_name)
    # DeepSpeed's op goes last, since making an engine frees the workspace of the one before.
    models = {"ds_jit": inject(model, ds_jit.load(OP), dtype)}
    models["ds_jit's op alone"] = inject(model, ds_jit.load(OP), dtype)
    for module in models["ds_jit's op alone"].modules():
        module._ds_jit_direct = False
    models["DeepSpeed"] = inject(model, peers.built_elsewhere(OP), dtype)
    models["transformers"] = model.to(dtype)
    tokens = torch.randint(1, 1026, (1, LONG_PROMPT), device="cuda")

    def generate(model: Any, prompt: int, count: int) -> None:
        model.generate(tokens[:, :prompt], max_new_tokens=count, pad_token_id=0)

    def times(prompt: int, count: int, rounds: int) -> dict[str, float]:
        steps = {name: partial(generate, each, prompt, count) for name, each in models.items()}
        return median_times(dict(steps), rounds)

    long, one, many = times(LONG_PROMPT, 1, 15), times(PROMPT, 1, 3), times(PROMPT, NEW + 1, 3)
    per_token = {name: (many[name] - one[name]) / NEW for name in models}
    for title, seconds in [("per token", per_token), (f"prompt of {LONG_PROMPT}", long)]:
        figures = ", ".join(f"{name} {1e3 * each:.2f} ms" for name, each in seconds.items())
        print(f"{dtype_name} {title}: {figures}; {seconds['DeepSpeed'] / seconds['ds_jit']:.2f}x")


def main() -> None:
    with tempfile.TemporaryDirectory() as empty:
        printed = subprocess.check_output(
            [sys.executable, __file__, "first"], env={**os.environ, "DS_JIT_CACHE_DIR": empty}
        )
    first, second = json.loads(printed.splitlines()[-1])
    print(
        f"compiling, from an empty cache: {first:.2f} s by the first token, {second:.2f} s in all;"
        f" DeepSpeed {peers.rebuild(OP):.1f} s"
    )
    for dtype in ("float32", "float16"):
        subprocess.run([sys.executable, __file__, dtype], check=True)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        first_token() if sys.argv[1] == "first" else compare(sys.argv[1])
