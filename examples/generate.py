"""Generates with a Llama before and after ds_jit.inject. It needs an NVIDIA GPU and transformers.

The weights are random, so nothing is downloaded.
"""

import time
from typing import Any

import torch
import transformers

import ds_jit

TOKENS = 100


def generate(model: Any, title: str) -> torch.Tensor:
    prompt = torch.arange(1, 33, device="cuda")[None]
    model.generate(prompt, max_new_tokens=2, pad_token_id=0)  # Kernels compile on first use.
    start = time.perf_counter()
    tokens: torch.Tensor = model.generate(prompt, max_new_tokens=TOKENS, pad_token_id=0).cpu()
    print(f"{title}: {1e3 * (time.perf_counter() - start) / TOKENS:.1f} ms a token")
    return tokens


torch.manual_seed(0)
config = transformers.LlamaConfig(
    num_hidden_layers=12,
    hidden_size=1024,
    intermediate_size=2816,
    num_attention_heads=16,
    num_key_value_heads=4,
    vocab_size=1024,
    eos_token_id=None,
)
llama = transformers.LlamaForCausalLM(config).cuda().eval()
plain = generate(llama, "transformers")
injected = generate(ds_jit.inject(llama), "injected")
print(f"the same {TOKENS} tokens" if torch.equal(plain, injected) else "the tokens differ")
print(
    "{compiled} kernels compiled, and {cache_hits} came from the cache".format_map(ds_jit.stats())
)
