"""Prints how far injected models' logits are from those of the same models left alone.

Each argument is model:dtype:manner. The errors are relative to the logits' spread.
"""

import json
import os
import sys
import traceback
import warnings

import gloo_exit  # noqa: F401

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.

import ds_jit  # noqa: E402  # isort: skip

import deepspeed  # noqa: E402
import pytest  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

RANKS = int(os.environ.get("WORLD_SIZE", "1"))
VOCABULARY, PROMPT, NEW = 200, 11, 70
COMMON = {"vocab_size": VOCABULARY, "num_hidden_layers": 2, "num_attention_heads": 4}
COMMON |= {"hidden_size": 256, "pad_token_id": 0, "eos_token_id": None}
MODELS = {
    "gpt2": ("GPT2LMHeadModel", {}),
    "llama": ("LlamaForCausalLM", {"intermediate_size": 704}),
    "opt": ("OPTForCausalLM", {"ffn_dim": 1024}),
    "neox": ("GPTNeoXForCausalLM", {"intermediate_size": 1024, "hidden_act": "gelu_new"}),
    "bloom": ("BloomForCausalLM", {}),
    "bert": ("BertForMaskedLM", {"intermediate_size": 1024, "hidden_act": "gelu_new"}),
}


def make(name, **more):
    kind, settings = getattr(transformers, MODELS[name][0]), MODELS[name][1]
    model = kind(kind.config_class(**COMMON, **settings, **more)).cuda().eval()
    for parameter in model.parameters():  # Biases of zero and norms of one would hide mistakes.
        parameter += 0.04 * torch.randn_like(parameter)
    return model.half().float()


def logits(model, name, tokens, mask):
    if name == "bert":
        return model(input_ids=tokens[:, :PROMPT], attention_mask=mask).logits[mask.bool()]
    # The tokens are forced, so that a near tie cannot send the two models different ways.
    generated = model.generate(
        input_ids=tokens[:, :PROMPT],
        attention_mask=mask,
        min_new_tokens=NEW,
        max_new_tokens=NEW,
        prefix_allowed_tokens_fn=lambda row, before: [int(tokens[row, len(before)])],
        output_logits=True,
        return_dict_in_generate=True,
    )
    return torch.stack(generated.logits)


def inject(model, dtype, manner):
    if dtype == "int8":
        with pytest.raises(ValueError, match="int8 is not supported"):
            deepspeed.init_inference(model, dtype=torch.int8, replace_with_kernel_inject=True)
        engine = inject(model, "float16", manner)
        quantize(engine.module)
        return engine
    engine = deepspeed.init_inference(
        model.half() if manner == "xtts" else model,
        dtype=getattr(torch, dtype),
        replace_with_kernel_inject=True,
        enable_cuda_graph=manner == "graph",
        tensor_parallel={"tp_size": RANKS},
    )
    has_own_layers = any("DeepSpeed" in type(each).__name__ for each in engine.module.modules())
    needs_them = RANKS > 1 or model.config.model_type not in ("gpt2", "llama")
    assert has_own_layers == (needs_them and manner != "uninjected")
    return engine.module if manner == "xtts" else engine


def quantize(model):
    """DeepSpeed's layers still take int8 weights, although `init_inference` cannot make them."""
    quantizer = deepspeed.module_inject.GroupQuantizer()
    layers = [each for each in model.modules() if hasattr(each, "attention")]
    for layer in layers:
        weights = {layer.attention: ("attn_qkvw", "attn_ow"), layer.mlp: ("inter_w", "output_w")}
        for module, names in weights.items():
            for name in names:
                setattr(module, name, quantizer.quantize(getattr(module, name).T.contiguous()))
        layer.config.dtype = torch.int8
    assert sum(each.dtype == torch.int8 for each in model.parameters()) == 4 * len(layers) > 0


def for_rlhf(model, **settings):
    config = {"train_batch_size": 1, "fp16": {"enabled": True}, "optimizer": {"type": "AdamW"}}
    config["hybrid_engine"] = {"enabled": True, **settings}
    engine = deepspeed.initialize(model=model, config=config)[0]
    engine.eval()
    return engine.module


def misuse(model, tokens):
    """Each of these would continue the wrong sequence."""
    first, second = (model(tokens[:, start:PROMPT])[1] for start in (0, 1))
    cropped = [[part[:, :, :-1] for part in pair] for pair in second]
    token = tokens[:, :1]
    for call in (
        lambda: model(token, past_key_values=first),
        lambda: model(token, past_key_values=cropped),
        lambda: model(tokens[:, :2], past_key_values=second),
        lambda: model.generate(tokens[:, :PROMPT], num_beams=3, max_new_tokens=4),
    ):
        with pytest.raises(RuntimeError, match="only one sequence at a time"):
            call()


def error_of(name, dtype, manner):
    # The default attention's mask waits for the GPU, which a graph cannot.
    model = make(name, **({"attn_implementation": "eager"} if "graph" in manner else {}))
    batch = 1 if manner == "single" else 3
    tokens = torch.randint(1, VOCABULARY, (batch, PROMPT + NEW), device="cuda")
    mask = (torch.arange(PROMPT) >= 3 * torch.arange(batch)[:, None]).long().cuda()
    expected = logits(model, name, tokens, mask)
    of_one_token = model(tokens[:, :1]).logits

    if manner.startswith("hybrid"):
        driven = for_rlhf(model, **({"enable_graph_capture": True} if "graph" in manner else {}))
    else:
        driven = inject(model, dtype, manner)
    if "graph" in manner:  # The graphs are captured with other tokens.
        logits(driven, name, tokens.flip(1), mask)
    else:  # What a smaller batch leaves behind must not matter.
        logits(driven, name, tokens[:1].flip(1), mask[:1])
    if manner == "hybrid graph":
        assert driven.forward.captured_positions == NEW - 1
    if manner == "misused":
        misuse(driven.module, tokens)
        assert (driven(tokens[:, :1]).logits - of_one_token).abs().max() < 0.02 * expected.std()
    return ((logits(driven, name, tokens, mask) - expected).abs().max() / expected.std()).item()


if RANKS > 1:  # NCCL does not let them share a GPU.
    os.environ["LOCAL_RANK"] = "0"
    deepspeed.init_distributed("gloo")
torch.manual_seed(0)
errors = {}
with torch.no_grad(), warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for case in sys.argv[1:]:
        try:
            errors[case] = error_of(*case.split(":"))
        except Exception as error:
            traceback.print_exc()
            errors[case] = repr(error)
advice = sorted({str(each.message) for each in caught if "injection" in str(each.message)})
kernels = [kernel["name"] for kernel in ds_jit.stats()["kernels"]]
if os.environ.get("RANK", "0") == "0":
    print(json.dumps({"errors": errors, "warnings": advice, "kernels": kernels}))
