"""Trains a tiny GPT-2 through transformers' Trainer and DeepSpeed. It never asks for ds_jit."""

import json
import sys
import tempfile

import gloo_exit  # noqa: F401
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

torch.manual_seed(0)
rows = (torch.randint(50, (320, 1)) + torch.arange(16)) % 50
zero = {"stage": 2, "offload_optimizer": {"device": "cpu"}, "reduce_bucket_size": 10**6}
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        max_steps=30,
        learning_rate=1e-2,
        logging_steps=1,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        deepspeed={
            "train_micro_batch_size_per_gpu": "auto",
            "optimizer": {"type": "AdamW", "params": {"lr": "auto"}},
            "zero_optimization": zero,
        },
    )
    model = GPT2LMHeadModel(GPT2Config(vocab_size=50, n_embd=32, n_layer=1, n_head=2))
    trainer = Trainer(model, arguments, train_dataset=[{"input_ids": r, "labels": r} for r in rows])
    trainer.train()

losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
print(json.dumps({"losses": losses, "stats": sys.modules["ds_jit"].stats()}))
torch.distributed.destroy_process_group()
