"""Generates with DeepSpeed's second inference engine, and compares its logits with transformers'.

Its arguments are a device, a dtype, and the names of cases. A name may end with ": serialized", or
with ": serialized by DeepSpeed alone".
"""

import json
import sys
import tempfile
import traceback
from copy import deepcopy
from pathlib import Path
from unittest import mock

import gloo_exit  # noqa: F401

sys.path.insert(0, str(Path(__file__).parents[1]))

import torch
import transformers

import ds_jit
from fastgen_cases import REFUSED, RUNNING

# isort: split
from deepspeed.inference.v2 import RaggedInferenceEngineConfig, build_hf_engine

from ds_jit.deepspeed.repairs import fastgen_models

VOCABULARY, NEW_TOKENS = 160, 4
SETTINGS = {"vocab_size": VOCABULARY, "hidden_size": 512, "intermediate_size": 320}
SETTINGS |= {"num_hidden_layers": 2, "num_attention_heads": 8, "num_key_value_heads": 2}
SETTINGS |= {"max_position_embeddings": 512, "pad_token_id": None}

# A step, and the pieces of prompts that arrive at it by sequence. The second prompt comes in two
# pieces, and the third crosses the end of a page while it generates. Sequence 3 reuses the pages
# of 0. The engine has room for only three atoms, which is too few at step 1.
ARRIVALS = {0: {0: 5, 1: 130}, 1: {1: 140, 2: 126}, 5: {3: 1}}


def random_model(family, settings, dtype):
    kind = getattr(transformers, f"{family}ForCausalLM")
    settings = SETTINGS | {"tie_word_embeddings": family == "OPT"} | deepcopy(settings)
    model = kind(kind.config_class(**settings)).eval()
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


def reloaded(engine):
    with tempfile.TemporaryDirectory() as folder:
        engine.serialize(folder)
        return build_hf_engine(folder, engine._config)


def reloaded_from_deepspeed_alone(model):
    with mock.patch.object(fastgen_models, "_has_qkv_by_head", return_value=False):
        engine = engine_for(model)
    return reloaded(engine)


BUILDERS = {
    "": engine_for,
    "serialized": lambda model: reloaded(engine_for(model)),
    "serialized by DeepSpeed alone": reloaded_from_deepspeed_alone,
}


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


def error_of(family, settings, dtype, build):
    """The largest at any step, relative to the logits' spread."""
    torch.manual_seed(0)
    model = random_model(family, settings, dtype)
    results = [(tokens, logits.clone()) for tokens, logits in generate(build(model))]
    assert len(results) == 16
    assert results[0][1].dtype is dtype
    oracle = type(model)(model.config).float().eval()  # Its rotary frequencies were never rounded.
    oracle.load_state_dict(model.state_dict())
    errors = []
    for tokens, logits in results:
        expected = oracle(torch.tensor([tokens])).logits[0, -1]
        errors.append((logits - expected).abs().max() / expected.std())
    return torch.stack(errors).max().item()


@torch.no_grad()
def main(device, dtype, *cases):
    if device == "cpu":
        from fastgen_on_cpu import stand_in_for_the_gpu

        stand_in_for_the_gpu()
    errors = {}
    for case in cases:
        name, _, way = case.partition(": ")
        family, settings, *_ = (RUNNING | REFUSED)[name]
        try:
            errors[case] = error_of(family, settings, getattr(torch, dtype), BUILDERS[way])
        except Exception as error:
            traceback.print_exc()
            errors[case] = repr(error)
    kernels = [kernel["name"] for kernel in ds_jit.stats()["kernels"]]
    print(json.dumps({"errors": errors, "kernels": kernels}))


main(*sys.argv[1:])
