"""Trains a small model with ZeRO-3 offload, with or without Reflow, and prints the losses.

The argument is a JSON list of [optimizer, dtype, more settings]. With DS_JIT_DISABLE=1, the ops are
DeepSpeed's own builds.
"""

import json
import sys

import gloo_exit  # noqa: F401

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.

import ds_jit  # noqa: E402, I001
import deepspeed  # noqa: E402
import torch  # noqa: E402


class AlreadyDone:
    """Reflow needs streams and events, which the CPU accelerator lacks: it queues no work."""

    def record(self, *_):
        pass

    synchronize = wait_event = wait_stream = record

    def query(self):
        return True


def adapt_cpu_accelerator():
    accelerator, stream = type(deepspeed.get_accelerator()), AlreadyDone()
    accelerator.Event = AlreadyDone
    accelerator.is_fp16_supported = lambda _: True  # It is only slow on most CPUs.
    accelerator.default_stream = accelerator.current_stream = lambda *_: stream


def send_through_ready_work(zero):
    """DeepSpeed does this by itself only on a GPU, and only with several cores for its worker."""
    from deepspeed.runtime.reflow.reflow_stage3 import ReadyBatch

    def submit(work, *arguments):
        if work != zero._bucketwise_chunk_update_worker:
            return submit_directly(work, *arguments)
        batches.append(ReadyBatch(zero, *arguments))
        return submit_directly(batches[-1].run)

    batches, submit_directly = [], zero._bucketwise_update_submit
    zero._bucketwise_update_submit = submit
    zero._bucketwise_h2d_stream = zero._bucketwise_h2d_stream or torch.Stream(device="cpu")
    return batches


def train(optimizer, dtype, settings):
    torch.manual_seed(0)
    width = settings.pop("width", 64)
    ready_work, batches = settings.pop("ready_work", False), []
    model = torch.nn.Sequential(
        torch.nn.Linear(width, width), torch.nn.Tanh(), torch.nn.Linear(width, 33)
    )
    zero = {"stage": 3, "reduce_bucket_size": 2 * width**2}
    zero["offload_optimizer"] = {"device": "cpu", "pin_memory": torch.cuda.is_available()}
    config = {
        "train_micro_batch_size_per_gpu": 16,
        "optimizer": {"type": optimizer, "params": {"lr": width**-1.5, "weight_decay": 0.1}},
        dtype: {"enabled": True} | ({"initial_scale_power": 8} if dtype == "fp16" else {}),
        "zero_allow_untested_optimizer": True,
        "zero_optimization": zero | settings.pop("zero", {}),
    }
    engine = deepspeed.initialize(
        model=model, model_parameters=model.parameters(), config=config | settings
    )[0]
    if ready_work and "reflow" in config["zero_optimization"]:
        batches = send_through_ready_work(engine.optimizer)
    half = torch.float16 if dtype == "fp16" else torch.bfloat16
    batch, losses = torch.randn(16, width).to(engine.device, half), []
    for _ in range(12):
        loss = (engine(batch) - batch[:, :33]).float().square().mean()
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
    inner = engine.optimizer.optimizer
    op = inner.ds_opt_lion if optimizer == "Lion" else inner.ds_opt_adam
    result = {"losses": losses, "class": type(inner).__name__, "batches": len(batches)}
    result["ours"] = op is ds_jit.load(op.__name__.rpartition(".")[2])
    engine.destroy()
    return result


if __name__ == "__main__":
    if deepspeed.get_accelerator().device_name() == "cpu":
        adapt_cpu_accelerator()
    print(json.dumps({"runs": [train(*case) for case in json.loads(sys.argv[1])]}))
    torch.distributed.destroy_process_group()
