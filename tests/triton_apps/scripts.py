"""Runs one of today's scripts with its default settings, and prints its results."""

import json
import sys
import tempfile

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.

import ds_jit  # noqa: E402, I001
import torch  # noqa: E402
import transformers  # noqa: E402

WORDS = ["<end>", *"abcdefghijklmno"]
TEXTS = [" ".join(WORDS[1 + (row * step) % 15] for step in range(12)) for row in range(32)]
BRIEFLY = {"max_steps": 3, "logging_steps": 1, "save_strategy": "no", "learning_rate": 1e-2}
ZERO_2 = {
    "zero_optimization": {"stage": 2, "reduce_bucket_size": 10**6},
    "bf16": {"enabled": "auto"},
    "train_micro_batch_size_per_gpu": "auto",
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
}


def llama():
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    tokens = {"vocab_size": len(WORDS), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = transformers.LlamaConfig(num_hidden_layers=2, **sizes, **tokens)
    return transformers.LlamaForCausalLM(config)


def logged(trainer):
    trainer.train()
    steps = [entry for entry in trainer.state.log_history if "loss" in entry]
    return [float(step[name]) for step in steps for name in ("loss", "grad_norm")]


def with_trl(kind, columns, settings=None, **more):
    import datasets
    import peft
    import tokenizers
    import trl

    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="<end>")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    config = getattr(trl, f"{kind}Config")
    with tempfile.TemporaryDirectory() as folder:
        trainer = getattr(trl, f"{kind}Trainer")(
            llama(),
            args=config(folder, deepspeed=ZERO_2, **BRIEFLY, **(settings or {})),
            train_dataset=datasets.Dataset.from_dict(columns),
            processing_class=transformers.PreTrainedTokenizerFast(
                tokenizer_object=words, eos_token="<end>", pad_token="<end>"
            ),
            peft_config=peft.LoraConfig(task_type="CAUSAL_LM"),
            **more,
        )
        results = logged(trainer)
    assert trainer.model_wrapped.zero_optimization_stage() == 2
    return results


def sft():
    return with_trl("SFT", {"text": TEXTS})


def dpo():
    answers = {"chosen": [" a b c"] * len(TEXTS), "rejected": [" d e"] * len(TEXTS)}
    return with_trl("DPO", {"prompt": TEXTS, **answers})


def grpo():
    def count_a(completions, **_):
        return [float(text.count("a")) for text in completions]

    return with_trl("GRPO", {"prompt": TEXTS}, {"max_completion_length": 16}, reward_funcs=count_a)


def liger():
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(len(WORDS), (32, 16))]
    model = llama()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(folder, use_liger_kernel=True, **BRIEFLY)
        results = logged(transformers.Trainer(model, arguments, train_dataset=rows))
    assert "Liger" in repr(model)
    return results


def compiled_step():
    from torch._inductor.async_compile import AsyncCompile

    # Otherwise Inductor compiles in this process for as long as its workers are starting.
    AsyncCompile.use_process_pool()
    AsyncCompile.process_pool().submit(int).result()
    model, tokens = llama().cuda(), torch.randint(len(WORDS), (4, 16), device="cuda")
    compiled, optimizer = torch.compile(model), torch.optim.AdamW(model.parameters(), lr=1e-2)
    losses = []
    for _ in range(3):
        loss = compiled(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def static_cache():
    model, prompt = ds_jit.inject(llama().cuda().eval()), torch.tensor([[5, 6, 7]], device="cuda")
    options = {"min_new_tokens": 6, "max_new_tokens": 6}
    tokens = model.generate(prompt, cache_implementation="static", **options)
    assert torch.equal(tokens, model.generate(prompt, **options))
    return tokens[0].tolist()


def deepspeed_kernels():
    from deepspeed.ops.transformer.inference.triton import gelu, layer_norm, matmul_ext, softmax

    rows, weight = torch.randn(2, 128, 128, dtype=torch.float16, device="cuda")
    functional = torch.nn.functional
    pairs = [
        (gelu(rows), functional.gelu(rows)),
        (softmax(rows), rows.softmax(-1)),
        (layer_norm(rows, *weight[:2], 1e-5), functional.layer_norm(rows, [128], *weight[:2])),
        (matmul_ext.matmul(rows, weight), rows @ weight),
    ]
    for actual, expected in pairs:
        torch.testing.assert_close(actual, expected, rtol=0.01, atol=0.05)
    return [actual.double().norm().item() for actual, _ in pairs]


if __name__ == "__main__":
    torch.manual_seed(0)
    results = globals()[sys.argv[1]]()
    built = [kernel["name"].partition(": ")[2] for kernel in ds_jit.stats()["kernels"]]
    print("\n" + json.dumps({"results": results, "built": built}))
