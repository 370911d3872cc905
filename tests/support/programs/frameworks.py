"""ds_jit.optim in DeepSpeed, accelerate, the Trainer and Lightning, on two ranks on the CPU.

Both ranks get the same batches, so the reference is a plain loop with torch's class or a formula.
"""

import math
import os
import sys
from pathlib import Path

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.
sys.path.append(str(Path(__file__).parents[1]))

import ds_jit  # noqa: E402, I001
import accelerate  # noqa: E402
import deepspeed  # noqa: E402
import lightning  # noqa: E402
import pytest  # noqa: E402
import torch  # noqa: E402
from lightning.pytorch.plugins import MixedPrecision  # noqa: E402
from transformers import Trainer, TrainingArguments  # noqa: E402

from optim_cases import CASES  # noqa: E402
from ranks import run_on_ranks  # noqa: E402

STEPS, HALF = 4, 2
BATCH = torch.randn(4, 8, generator=torch.Generator().manual_seed(0))


class Model(torch.nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.first, self.second = torch.nn.Linear(8, 31), torch.nn.Linear(31, 8)

    def forward(self, batch):
        return {"loss": (self.second(self.first(batch).tanh()) - batch).square().mean()}


def new_optimizer(name, model, role=0):
    return CASES[name][role](model.parameters(), **CASES[name][2])


def plain_losses(name):
    """The loss before each step, and after the last."""
    model, losses = Model(), []
    optimizer = new_optimizer(name, model, role=1)
    for _ in range(STEPS + 1):
        optimizer.zero_grad()
        (loss := model(BATCH)["loss"]).backward()
        optimizer.step()
        losses.append(loss.item())
    assert abs(losses[-1] - losses[0]) > 0.01
    return losses


def assert_trained(model, name):
    with torch.no_grad():
        loss = model(BATCH)["loss"].item()
    assert loss == pytest.approx(plain_losses(name)[-1], rel=1e-4), name


def zero_config(stage, offload=False):
    zero = {"stage": stage, "reduce_bucket_size": 10**4, "allgather_bucket_size": 10**4}
    zero |= {"offload_optimizer": {"device": "cpu"}} if offload else {}
    sizes = {"train_micro_batch_size_per_gpu": len(BATCH), "gradient_accumulation_steps": 1}
    return sizes | {"zero_optimization": zero, "gradient_clipping": 0}


def forget_accelerate_s_state():
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    os.environ.pop("ACCELERATE_USE_DEEPSPEED", None)


def zero_trains_and_resumes(folder):
    def new_engine(name, stage, seed):
        model = Model(seed)
        optimizer = new_optimizer(name, model)
        return deepspeed.initialize(model=model, optimizer=optimizer, config=zero_config(stage))[0]

    for name, stage in [("Adam", 1), ("AdamW", 2), ("Lion", 3), ("Adagrad", 2)]:
        engine = new_engine(name, stage, 0)
        for step in range(STEPS):
            if step == HALF:
                engine.save_checkpoint(folder, name)
                engine = new_engine(name, stage, 1)
                engine.load_checkpoint(folder, name)
            engine.backward(engine(BATCH)["loss"])
            engine.step()
        assert_trained(engine, name)
    with pytest.raises(AssertionError, match="untested"):
        new_engine("Lamb", 2, 0)


def accelerate_keeps_the_rule_under_offload(folder):
    def prepared(name, seed):
        forget_accelerate_s_state()
        plugin = accelerate.DeepSpeedPlugin(hf_ds_config=zero_config(2, offload=True))
        accelerator, model = accelerate.Accelerator(deepspeed_plugin=plugin), Model(seed)
        return accelerator, accelerator.prepare(model, new_optimizer(name, model))[0]

    for name in ("Lion", "amsgrad", "Adagrad"):
        accelerator, engine = prepared(name, 0)
        for step in range(STEPS):
            if step == HALF and name == "Lion":
                accelerator.save_state(folder)
                accelerator, engine = prepared(name, 1)
                accelerator.load_state(folder)
            accelerator.backward(engine(BATCH)["loss"])
        assert type(engine.basic_optimizer) is CASES[name][0]
        assert_trained(engine, name)
    assert type(prepared("Lamb", 0)[1].basic_optimizer) is ds_jit.optim.Lamb


def accelerate_notices_an_overflow(_):
    forget_accelerate_s_state()
    accelerate.Accelerator(cpu=True)
    model, scaler = Model(), torch.amp.GradScaler("cpu")
    # An Accelerator makes a scaler only for a GPU.
    optimizer = accelerate.optimizer.AcceleratedOptimizer(
        new_optimizer("AdamW", model), scaler=scaler
    )
    for factor in (math.inf, *[1] * STEPS):
        optimizer.zero_grad()
        scaler.scale(factor * model(BATCH)["loss"]).backward()
        optimizer.step()
        assert optimizer.step_was_skipped == (factor == math.inf)
    assert_trained(model, "AdamW")


def the_trainer_trains_and_resumes(folder):
    def trained(name, config, seed=0, resume=None):
        forget_accelerate_s_state()
        arguments = TrainingArguments(
            str(folder / name),
            max_steps=STEPS,
            save_steps=HALF,
            per_device_train_batch_size=len(BATCH),
            lr_scheduler_type="constant",
            max_grad_norm=0,
            weight_decay=0,
            use_cpu=config is None,
            deepspeed=config,
            report_to=[],
            disable_tqdm=True,
        )
        kind, _, settings = CASES[name]
        model = Model(seed)
        trainer = Trainer(
            model,
            arguments,
            data_collator=lambda _: {"batch": BATCH},
            train_dataset=[{"batch": 0}] * 64,
            optimizer_cls_and_kwargs=(kind, settings | {"params": list(model.parameters())}),
        )
        trainer.train(resume)
        return model

    for name, config in [("Lamb", None), ("Lion", zero_config(2, offload=True))]:
        assert_trained(trained(name, config), name)
        assert_trained(trained(name, config, 1, str(folder / name / f"checkpoint-{HALF}")), name)


class Module(lightning.LightningModule):
    def __init__(self, role, seed):
        super().__init__()
        self.model, self.role = Model(seed), role

    def training_step(self, _):
        return self.model(BATCH)["loss"]

    def configure_optimizers(self):
        # A large eps makes the step depend on the clipping.
        return CASES["AdamW"][self.role](self.parameters(), lr=0.1, eps=0.1)


def lightning_clips_and_resumes(folder):
    def fitted(role, precision, steps, clip=0.05, seed=0, resume=None):
        scaler = torch.amp.GradScaler("cpu", 256) if precision == "16-mixed" else None
        trainer = lightning.Trainer(
            accelerator="cpu",
            devices=2,
            strategy="ddp",
            plugins=[MixedPrecision(precision, "cpu", scaler)],
            gradient_clip_val=clip,
            max_steps=steps,
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
        module = Module(role, seed)
        trainer.fit(module, torch.utils.data.DataLoader(range(2 * HALF)), ckpt_path=resume)
        trainer.save_checkpoint(folder / "last")
        return torch.nn.utils.parameters_to_vector(module.parameters())

    for precision in ("bf16-mixed", "16-mixed"):
        expected = fitted(1, precision, STEPS)
        fitted(0, precision, HALF)
        resumed = fitted(0, precision, STEPS, seed=1, resume=folder / "last")
        torch.testing.assert_close(resumed, expected, rtol=0, atol=1e-4)
    assert (fitted(0, precision, STEPS, clip=None) - expected).abs().max() > 0.01


run_on_ranks(
    [
        zero_trains_and_resumes,
        accelerate_keeps_the_rule_under_offload,
        accelerate_notices_an_overflow,
        the_trainer_trains_and_resumes,
        lightning_clips_and_resumes,
    ],
    2,
)
