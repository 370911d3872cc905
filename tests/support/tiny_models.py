"""Small random models of each family, and a way to see whether the kernels ran them."""

import contextlib
import copy
from unittest import mock

import torch
import transformers

import ds_jit
from ds_jit import _ops
from ds_jit._check.formulas import generation as formulas
from ds_jit._generation.forward import FastForward

VOCABULARY, WINDOW = 150, 9
RELEASE = tuple(int(number) for number in transformers.__version__.split(".")[:2])

_COMMON = {"vocab_size": VOCABULARY, "num_hidden_layers": 2, "num_attention_heads": 4}
_COMMON |= {"hidden_size": 128, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
_GROUPED = {"intermediate_size": 224, "num_key_value_heads": 2}
_SLIDING = {"use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 1}
_LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 16}
_LLAMA3_ROPE |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
_SCALED_ROPE = _LLAMA3_ROPE if RELEASE >= (4, 43) else {"type": "linear", "factor": 2.0}
_DYNAMIC_ROPE = {"max_position_embeddings": 16, "rope_scaling": {"type": "dynamic", "factor": 2.0}}

_MODELS = {
    "gpt2": ("GPT2LMHeadModel", {}),
    "llama": ("LlamaForCausalLM", {**_GROUPED, "rope_scaling": _SCALED_ROPE}),
    "llama with dynamic rope": ("LlamaForCausalLM", {"intermediate_size": 96, **_DYNAMIC_ROPE}),
    "mistral": ("MistralForCausalLM", {**_GROUPED, "sliding_window": WINDOW}),
    "qwen2": ("Qwen2ForCausalLM", {**_GROUPED, **_SLIDING}),
    "qwen3": ("Qwen3ForCausalLM", {**_GROUPED, "head_dim": 48}),
}
NAMES = [name for name, (kind, _) in _MODELS.items() if hasattr(transformers, kind)]


def tiny_model(name, device, dtype=torch.float32, **more):
    kind, settings = getattr(transformers, _MODELS[name][0]), _MODELS[name][1]
    model = kind(kind.config_class(**{**_COMMON, **settings, **more})).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # Biases of zero and norms of one would hide mistakes.
            parameter += 0.06 * torch.randn_like(parameter)
    for (
        module
    ) in model.modules():  # Some releases leave it behind, and fail when they return to it.
        if "original_inv_freq" in vars(module):
            module.original_inv_freq = module.original_inv_freq.to(device)
    return model.to(device, dtype)


def pair_of(name, device, **options):
    plain = tiny_model(name, device, **options)
    return plain, ds_jit.inject(copy.deepcopy(plain))


def assert_same_logits(plain, injected, *args, **kwargs):
    results = []
    for model in (plain, injected):
        torch.manual_seed(0)
        results.append(model(*args, **copy.deepcopy(kwargs)).logits)
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@contextlib.contextmanager
def fallbacks():
    """Lists the reason for each call that was left to a model's own code."""
    reasons = []
    with mock.patch.object(FastForward, "_log", lambda _, message, __: reasons.append(message)):
        yield reasons


@contextlib.contextmanager
def kernels_for(device):
    """On the CPU, the formulas stand in for the kernels, so that all of the Python still runs."""
    op = _ops.load("generation")
    stand_ins = {"_decoder": lambda stack: stack, "_decode": _decode}
    stand_ins["_rotary_table"] = formulas.rotary_table
    with mock.patch.dict(vars(op), stand_ins if device == "cpu" else {}):
        yield


def _decode(stack, embeddings, rotary, mask, past, *_):
    last, layer_inputs, cache = formulas.decode(stack, embeddings, rotary, mask, past)
    used = max(part.shape[2] for part in cache)
    starts = [used - part.shape[2] for part in cache]
    padded = [
        torch.nn.functional.pad(part, (0, 0, start, 3), value=torch.nan)
        for part, start in zip(cache, starts, strict=True)
    ]
    last, memory, *layer_inputs = (
        each.to(embeddings.dtype) for each in (last, torch.stack(padded), *layer_inputs)
    )
    return last, layer_inputs, memory, used, starts[::2]
