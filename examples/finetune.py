"""Fine-tunes distilgpt2 with DeepSpeed's ZeRO-2 and optimizer offload. No compiler is needed.

The text is Python's language reference, which comes with Python.
"""

import argparse
import os
import statistics
import sys
from pydoc_data.topics import topics

import ds_jit  # isort: skip  # The one line that a DeepSpeed script needs.

import deepspeed
import torch
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
BATCH, LENGTH = 4, 64
CONFIG = {
    "train_batch_size": BATCH,
    "optimizer": {"type": "AdamW", "params": {"lr": 1e-4, "weight_decay": 0.01}},
    "zero_optimization": {
        "stage": 2,
        "offload_optimizer": {"device": "cpu"},
        "reduce_bucket_size": 50_000_000,
    },
}


def shuffled_batches() -> tuple[torch.Tensor, ...]:
    words = " ".join(topics.values()).split()
    tokens = AutoTokenizer.from_pretrained(MODEL)(" ".join(words), verbose=False).input_ids
    rows = torch.tensor(tokens).unfold(0, LENGTH, LENGTH)
    return torch.split(rows[torch.randperm(len(rows))], BATCH)


def main(steps: int) -> None:
    torch.manual_seed(0)
    batches = shuffled_batches()[:steps]
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    engine, *_ = deepspeed.initialize(
        model=model, model_parameters=model.parameters(), config=CONFIG
    )

    losses = []
    for batch in (progress := tqdm(batches, desc=f"training on {engine.device}")):
        tokens = batch.to(engine.device)
        loss = engine(tokens, labels=tokens).loss
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
        progress.set_postfix(loss=f"{losses[-1]:.2f}")
    torch.distributed.destroy_process_group()

    means = [statistics.mean(losses[start : start + 5]) for start in range(0, len(losses), 5)]
    print("loss, five steps at a time:", " -> ".join(f"{mean:.2f}" for mean in means))
    stats = ds_jit.stats()
    print(f"kernels compiled: {stats['compiled']}, found in the cache: {stats['cache_hits']}")
    for kernel in stats["kernels"]:
        how = "compiled" if kernel["compiled"] else "loaded"
        print(
            f"  {kernel['name']} for {kernel['target']}, {how} in {kernel['seconds'] * 1e3:.0f} ms"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10)
    main(parser.parse_args().steps)
    # Skips Python's shutdown, which one of torch's gloo workers can abort by freeing a tensor late.
    sys.stdout.flush()
    os._exit(0)
