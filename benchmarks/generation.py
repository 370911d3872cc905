"""ds_jit.inject on a GPT-2 of XTTS's size and on a Llama of Llama 3.2 1B's, with random weights.

Each part runs in a process of its own, since DeepSpeed's layers need an older transformers.
"""

import argparse
import copy
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["DS_JIT_DISABLE"] = "1"  # The peer must be DeepSpeed's own. ds_jit.inject still works.

import torch

import ds_jit
import packages
import peers
from results import OURS, record, shown
from timing import median_times

PROMPT, NEW, LONG_PROMPT, LONG_CONTEXT = 128, 64, 1024, 8192
VOCABULARY = 1026
GPT2 = {"n_layer": 30, "n_embd": 1024, "n_head": 16, "n_positions": LONG_CONTEXT + PROMPT}
LLAMA = {
    "num_hidden_layers": 16,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 2 * LONG_CONTEXT,
    "vocab_size": 128256,
    "tie_word_embeddings": True,
}
MISTRAL = {"num_hidden_layers": 4, "max_position_embeddings": 32768}  # Otherwise that of 7B.
NARROW = {"hidden_size": 512, "intermediate_size": 1792, "num_attention_heads": 8}
LONGEST_PROMPT = 16000
MODELS = [("gpt2", torch.float32), ("gpt2", torch.float16), ("llama", torch.bfloat16)]


def make_model(name: str, dtype: torch.dtype) -> Any:
    import transformers

    kind = transformers.GPT2LMHeadModel if name == "gpt2" else transformers.LlamaForCausalLM
    settings = {**GPT2, "vocab_size": VOCABULARY} if name == "gpt2" else LLAMA
    with torch.device("cuda"):
        return kind(kind.config_class(**settings, eos_token_id=None)).eval().to(dtype)


def tokens_of(batch: int, length: int) -> torch.Tensor:
    return torch.randint(1, VOCABULARY, (batch, length), device="cuda")


def gpu_time(work: Callable[[], object], calls: int) -> float:
    """The GPU is kept busy until all of the calls are queued, so the host's time does not count."""
    start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
    torch.cuda._sleep(calls * 3_000_000)  # type: ignore[no-untyped-call]
    start.record()
    for _ in range(calls):
        work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / calls


def gpu_time_of_token(model: Any, batch: int, context: int) -> float:
    """It includes the embeddings and the output layer."""
    past, token = model.base_model(tokens_of(batch, context))[1], tokens_of(batch, 1)
    step = partial(model, token, past_key_values=past)
    step()
    return statistics.median(gpu_time(step, 12) for _ in range(5))


def on_the_gpu() -> None:
    for name, dtype in MODELS:
        model = ds_jit.inject(make_model(name, dtype))
        one, three, sixteen = (gpu_time_of_token(model, batch, PROMPT) for batch in (1, 3, 16))
        long = gpu_time_of_token(model, 1, LONG_CONTEXT)
        notes = {"Batch 3": f"{three / one:.2f}x", "Batch 16": f"{sixteen / one:.2f}x"}
        record(
            "A token on the GPU", f"{name}, {dtype}", {OURS: one}, notes=notes | memory_use(model)
        )
        layers, row = (30, 2 * 1024) if name == "gpt2" else (16, 2 * 512)
        floats = (LONG_CONTEXT - PROMPT) * row * dtype.itemsize // 4
        cache = torch.rand(layers, floats, device="cuda")
        record(
            "Reading the KV cache",
            f"{name}, {dtype}",
            {OURS: long - one},
            moved={"cuda": cache.nbytes},
            notes={"torch's sum of each layer's bytes": shown(time_of_sums(cache))},
        )


def time_of_sums(rows: torch.Tensor) -> float:
    return statistics.median(gpu_time(lambda: [row.sum() for row in rows], 4) for _ in range(5))


def memory_use(model: Any) -> dict[str, str]:
    def generate() -> int:
        model.generate(tokens_of(1, PROMPT), max_new_tokens=100, pad_token_id=0)
        return torch.cuda.memory_allocated()

    weights = sum(each.nbytes for each in model.parameters())
    fresh = copy.deepcopy(model)
    before = torch.cuda.memory_allocated()
    past = fresh.base_model(tokens_of(1, PROMPT))[1]
    fresh(tokens_of(1, 1), past_key_values=past)
    cache = sum(part.nbytes for layer in past for part in layer[:2])
    extra = torch.cuda.memory_allocated() - before - cache
    first, *_, last = (generate() for _ in range(11))
    return {"Memory": f"{extra / weights:.1%}", "Growth": shown(last - first, "bytes")}


def accuracy() -> None:
    """The reference is the plain model with the same weights in float64."""
    torch.manual_seed(0)
    tokens = tokens_of(3, PROMPT + NEW)

    def logits_of(model: Any) -> torch.Tensor:
        outputs = [model(tokens[:, :PROMPT])]
        for token in torch.split(tokens[:, PROMPT:], 1, dim=1):
            outputs.append(model(token, past_key_values=outputs[-1].past_key_values))
        return torch.cat([each.logits for each in outputs], dim=1).double()

    for name, dtype in MODELS:
        model = make_model(name, dtype)
        exact = logits_of(copy.deepcopy(model).double())
        plain, injected = (
            ((logits_of(each) - exact).abs().max() / exact.std()).item()
            for each in (model, ds_jit.inject(copy.deepcopy(model)))
        )
        record(
            "Error of the logits",
            f"{name}, {dtype}",
            {OURS: injected, "transformers": plain},
            "share",
        )


def long_prompt() -> None:
    """Mistral's window is 4,096 tokens. The output layer is left out, since it is the same."""
    import transformers

    def cost(stack: Any, mask: torch.Tensor) -> tuple[int, float]:
        run = partial(stack, tokens_of(*mask.shape), attention_mask=mask)
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        run()
        return torch.cuda.max_memory_allocated() - before, median_times({"": run}, 3)[""]

    for width, more in {"Width 4,096": {}, "Width 512": NARROW}.items():
        with torch.device("cuda"):
            config = transformers.MistralConfig(**MISTRAL, **more)
            model = transformers.MistralModel(config).eval().bfloat16()
        for padding in 0, 100:
            mask = (torch.arange(LONGEST_PROMPT, device="cuda") >= padding).long()[None]
            theirs, ours = cost(model, mask), cost(ds_jit.inject(copy.deepcopy(model)), mask)
            title = f"{width}, {padding} padding tokens"
            record("A long prompt", title, {OURS: ours[1], "transformers": theirs[1]})
            record(
                "A long prompt",
                f"{title}: memory",
                {OURS: ours[0], "transformers": theirs[0]},
                "bytes",
            )


def compare(title: str, models: dict[str, Callable[..., object]], rounds: int = 3) -> None:
    """Each callable takes the arguments of `generate`."""

    def times(prompt: int, count: int, rounds: int) -> dict[str, float]:
        options = {"max_new_tokens": count, "pad_token_id": 0}
        tokens = tokens_of(1, prompt)
        return median_times(
            {name: partial(each, tokens, **options) for name, each in models.items()}, rounds
        )

    many, few = times(PROMPT, NEW + 2, rounds), times(PROMPT, 2, rounds)
    results = {"a token": {name: (many[name] - few[name]) / NEW for name in models}}
    if "DeepSpeed" in models:
        results[f"a prompt of {LONG_PROMPT}"] = times(LONG_PROMPT, 1, 15)
    for label, seconds in results.items():
        record("Through generate", f"{title}: {label}", seconds)


def against_deepspeed() -> None:
    """DeepSpeed always multiplies float32 as TF32, so torch's setting is made to match."""
    torch.set_float32_matmul_precision("high")
    sys.path.insert(0, str(packages.installed("transformers==4.51.3")))
    import deepspeed
    from deepspeed.ops.transformer.inference.op_binding.base import BaseOp

    BaseOp.inference_module = peers.built_elsewhere("transformer_inference")
    for name, dtype in MODELS[:2]:
        model = make_model(name, dtype)
        settings = {"dtype": dtype, "replace_with_kernel_inject": True, "max_out_tokens": 2048}
        engine = deepspeed.init_inference(copy.deepcopy(model), **settings)
        assert "DeepSpeed" in type(engine.module.transformer.h[0]).__name__
        contestants = {"ds_jit": ds_jit.inject(copy.deepcopy(model)), "DeepSpeed": engine.module}
        contestants["transformers"] = model
        compare(f"{name}, {dtype}", {label: each.generate for label, each in contestants.items()})


def against_torch_compile() -> None:
    model = make_model("llama", torch.bfloat16)
    compiled = partial(copy.deepcopy(model).generate, cache_implementation="static")
    compiled(tokens_of(1, PROMPT), max_new_tokens=NEW + 2, pad_token_id=0)
    injected = ds_jit.inject(copy.deepcopy(model))
    compare(
        "llama, bfloat16",
        {"ds_jit": injected.generate, "`torch.compile`": compiled, "transformers": model.generate},
    )


def first_token() -> None:
    """The model has already generated without ds_jit, so that torch's libraries have started."""
    model = make_model("gpt2", torch.float32)

    def seconds_for(count: int) -> float:
        start = time.perf_counter()
        model.generate(tokens_of(1, PROMPT), max_new_tokens=count, pad_token_id=0).cpu()
        return time.perf_counter() - start

    seconds_for(2)
    ds_jit.inject(model)
    first, second, later = seconds_for(1), seconds_for(2), seconds_for(1)
    notes = {"The second token": shown(max(second - later, 0)), "A later prompt": shown(later)}
    title = "Empty cache" if ds_jit.stats()["compiled"] else "From the cache"
    record("The first token", title, {OURS: first}, notes=notes)


PARTS = {
    part.__name__: part
    for part in (
        on_the_gpu,
        accuracy,
        long_prompt,
        against_deepspeed,
        against_torch_compile,
        first_token,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS)
    if part := parser.parse_args().part:
        with torch.no_grad():
            PARTS[part]()
    else:
        with tempfile.TemporaryDirectory() as empty:
            for name in ("first_token", *PARTS):
                environment = {**os.environ, "DS_JIT_CACHE_DIR": empty}
                subprocess.run([sys.executable, __file__, name], env=environment, check=True)
