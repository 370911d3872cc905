"""Generates with GPT-2 through DeepSpeed's kernel injection, as XTTS does, with no CUDA toolkit.

It needs an NVIDIA GPU and transformers 4.51.3. The weights are random, so nothing is downloaded.
"""

import time
from typing import Any

import ds_jit  # isort: skip  # Before DeepSpeed.

import deepspeed
import torch
import transformers

TOKENS = 100


def generate(model: Any, title: str) -> torch.Tensor:
    prompt = torch.arange(1, 33, device="cuda")[None]
    model.generate(prompt, max_new_tokens=2, pad_token_id=0)  # Kernels compile on first use.
    start = time.perf_counter()
    tokens: torch.Tensor = model.generate(prompt, max_new_tokens=TOKENS, pad_token_id=0).cpu()
    print(f"{title}: {1e3 * (time.perf_counter() - start) / TOKENS:.1f} ms a token")
    return tokens


torch.manual_seed(0)
config = transformers.GPT2Config(n_layer=12, vocab_size=1026, eos_token_id=None)
gpt2 = transformers.GPT2LMHeadModel(config).cuda().eval()
plain = generate(gpt2, "transformers")

engine = deepspeed.init_inference(gpt2, dtype=torch.float32, replace_with_kernel_inject=True)
injected = generate(engine.module, "injected")
print(f"the same {TOKENS} tokens" if torch.equal(plain, injected) else "the tokens differ")
print(
    "{compiled} kernels compiled, and {cache_hits} came from the cache".format_map(ds_jit.stats())
)
