"""Generates with DeepSpeed's second inference engine, and compares its logits with transformers'.

Its arguments are a model's class in transformers and a dtype.
"""

import json
import sys
import tempfile

import torch
import transformers

import ds_jit

# isort: split
from deepspeed.inference.v2 import RaggedInferenceEngineConfig, build_hf_engine

VOCABULARY, NEW_TOKENS = 160, 4
SETTINGS = {"vocab_size": VOCABULARY, "hidden_size": 512, "intermediate_size": 320}
SETTINGS |= {"num_hidden_layers": 2, "num_attention_heads": 8, "num_key_value_heads": 2}
SETTINGS |= {"max_position_embeddings": 512, "num_local_experts": 4}
SETTINGS["rms_norm_eps"] = 1e-5  # The engine ignores this setting, and uses that value.

# A step, and the pieces of prompts that arrive at it by sequence. The second prompt comes in two
# pieces, and the third crosses the end of a page while it generates. Sequence 3 reuses the pages
# of 0. The engine has room for only three atoms, which is too few at step 1.
ARRIVALS = {0: {0: 5, 1: 130}, 1: {1: 140, 2: 126}, 5: {3: 1}}


def random_model(kind, dtype):
    model = kind(kind.config_class(**SETTINGS)).eval()
    for name, parameter in model.named_parameters():
        parameter += 0.02 * torch.randn_like(parameter)
        if name.endswith(".gate.weight"):
            parameter *= 8  # A second choice that rounding could change then has little weight.
    return model.to(dtype)


def engine_for(model):
    limits = {"max_ragged_sequence_count": 3, "max_tracked_sequences": 3, "max_context": 512}
    limits["memory_config"] = {"mode": "allocate", "size": 5}
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        return build_hf_engine(folder, RaggedInferenceEngineConfig(state_manager=limits))


def generate(engine):
    """Yields each sequence's tokens so far with the engine's logits for them, at every step."""
    histories, waiting, generated = {}, {}, {}
    for step in range(max(ARRIVALS) + NEW_TOKENS):
        for uid, count in ARRIVALS.get(step, {}).items():
            waiting[uid] = torch.randint(VOCABULARY, [count])
        batch, waiting = waiting, {}
        if not batch:
            continue
        all_logits = engine.put(list(batch), list(batch.values())).cpu()
        for (uid, tokens), logits in zip(batch.items(), all_logits, strict=True):
            histories[uid] = histories.get(uid, []) + tokens.tolist()
            generated[uid] = generated.get(uid, 0) + 1
            yield histories[uid], logits
            if generated[uid] < NEW_TOKENS:
                waiting[uid] = logits.argmax()[None]
            else:
                engine.flush(uid)


@torch.no_grad()
def main(kind, dtype):
    torch.manual_seed(0)
    model = random_model(kind, dtype)
    results = list(generate(engine_for(model)))
    model.float()
    errors = []
    for tokens, logits in results:
        expected = model(torch.tensor([tokens])).logits[0, -1]
        errors.append(((logits - expected).abs().max() / expected.std()).item())
    kernels = [kernel["name"] for kernel in ds_jit.stats()["kernels"]]
    print(json.dumps({"errors": errors, "kernels": kernels}))


main(getattr(transformers, sys.argv[1]), getattr(torch, sys.argv[2]))
