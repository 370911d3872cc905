"""Prints, for each model, why kernel injection leaves it alone, or None if it would not.

On the CPU DeepSpeed's layers cannot be made, so this stops where they would be.
"""

import json
import sys
import warnings

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.

import ds_jit  # noqa: E402, F401  # isort: skip

import deepspeed  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

from ds_jit.deepspeed.repairs import injection  # noqa: E402

COMMON = {"vocab_size": 50, "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 32}
COMMON |= {"intermediate_size": 128, "pad_token_id": 0, "eos_token_id": None}
EAGER = {"attn_implementation": "eager"}
MODELS = {
    "bert": ("BertForMaskedLM", {}),
    "eager bert": ("BertForMaskedLM", EAGER),
    "bloom": ("BloomForCausalLM", {}),
    "gpt2": ("GPT2LMHeadModel", {}),
    "llama": ("LlamaForCausalLM", {}),
    "neox": ("GPTNeoXForCausalLM", {}),
    "opt": ("OPTForCausalLM", {}),
    "eager opt": ("OPTForCausalLM", EAGER),
    "bert with relu": ("BertForMaskedLM", {"hidden_act": "relu"}),
    "gpt2 scaled by layer": ("GPT2LMHeadModel", {"scale_attn_by_inverse_layer_idx": True}),
    "llama with biases": ("LlamaForCausalLM", {"attention_bias": True}),
    "llama with groups": ("LlamaForCausalLM", {"num_key_value_heads": 2}),
    "neox with another base": ("GPTNeoXForCausalLM", {"rotary_emb_base": 500}),
}


def reason_for(class_name, settings):
    kind = getattr(transformers, class_name)
    model = kind(kind.config_class(**COMMON, **settings)).eval()
    inputs = {"input_ids": torch.tensor([[5, 6, 7], [0, 8, 9]])}
    inputs["attention_mask"] = inputs["input_ids"].sign()
    expected = model(**inputs).logits
    replaced.clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        engine = deepspeed.init_inference(model, dtype="fp32", replace_with_kernel_inject=True)
    told = [each for each in caught if "uninjected" in str(each.message)]
    assert len(told) + len(replaced) == 1
    if replaced:
        return None
    assert told[0].filename == __file__
    assert torch.equal(engine(**inputs).logits, expected)
    return str(told[0].message)


replaced = []
deepspeed.inference.engine.replace_transformer_layer = lambda *_, **__: replaced.append(True)
injection._suits_inject = lambda *_: False  # As with tensor parallelism.
print(json.dumps({name: reason_for(*model) for name, model in MODELS.items()}))
