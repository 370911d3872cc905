"""Lists DeepSpeed's patches, with what each needs from it and what users lose without it."""

import os

from ds_jit._hook import patches


class Patch(patches.Patch):
    """Every release from `since` on should fit it; None means that no release has to.

    `accelerators` are those on which the loss occurs.
    """

    home = "ds_jit.deepspeed"

    def __init__(
        self,
        module: str,
        function: str,
        *,
        since: str | None = "0",
        accelerators: tuple[str, ...] = ("cuda", "cpu"),
        **options: object,
    ) -> None:
        super().__init__(module, function, **options)  # type: ignore[arg-type]
        self.since = since
        self.accelerators = accelerators

    @property
    def library(self) -> str:
        return "accelerate" if self.module == "accelerate" else "DeepSpeed"

    def should_fit(self) -> bool:
        from ds_jit.deepspeed import release

        return self.since is not None and not release.is_before(self.since)

    def is_missed_here(self) -> bool:
        from ds_jit.deepspeed.accelerator import may_be_one_of

        return may_be_one_of(self.accelerators)


class _OpPatch(Patch):
    home = "ds_jit.deepspeed.ops"


class _Adapter(Patch):
    home = "ds_jit.deepspeed.adapters"


ACCELERATE_OFFLOAD = "ds_jit.optim under accelerate's DeepSpeed plugin"
DIFFUSERS_INJECTION = "kernel injection into diffusers"
FASTGEN = "the second inference engine"
INJECTED_LAYERS = "kernel injection with DeepSpeed's own layers"
INJECTED_RMS_LAYERS = "kernel injection with DeepSpeed's own layers for Llama"
NVME_OFFLOAD = "NVMe offload"
SHARED_MEMORY_ALL_REDUCE = "inference_all_reduce"

_BUILDER_METHODS = ("OpBuilder.load", "OpBuilder.is_compatible")
_NEEDS_COMPILER = "DeepSpeed's Muon and MoE functions may need a compiler"

ONLY_ON_WINDOWS = (
    _Adapter(
        "deepspeed.comm",
        "communication.adapt_to_windows",
        loss="the process group may ask for NCCL or libuv, which torch lacks on Windows",
    ),
    _Adapter(
        "deepspeed.comm.torch",
        "communication.skip_store_server",
        needs=("TorchBackend.init_process_group",),
        loss="a single rank starts a TCP server",
    ),
)

# If DeepSpeed was imported first, they are applied in this order.
PATCHES = (
    _OpPatch(
        "deepspeed.ops.op_builder.builder",
        "builders.patch",
        needs=_BUILDER_METHODS,
        loss="DeepSpeed may build ops itself, which needs a compiler",
    ),
    # With DeepSpeed's checkout on sys.path, its accelerators prefer this copy of the builders.
    # Other projects have a module of this name too.
    _OpPatch("op_builder.builder", "builders.patch", needs=_BUILDER_METHODS, since=None),
    _OpPatch(
        "deepspeed.accelerator.cpu_accelerator",
        "cpu_builders.offer",
        needs=("CPU_Accelerator.get_op_builder",),
        loss="Lion, Lamb and Adagrad may need a GPU",
        accelerators=("cpu",),
    ),
    _OpPatch("deepspeed.ops.op_builder.all_ops", "cpu_builders.add_to_all_ops", needs=("ALL_OPS",)),
    _OpPatch("deepspeed.ops", "builders.refresh_probes"),
    _OpPatch("deepspeed.env_report", "ds_report.patch", needs=("op_report", "ALL_OPS")),
    _Adapter(
        "deepspeed.comm.ccl",
        "communication.skip_oneccl",
        needs=("build_ccl_op",),
        loss="starting the process group may fail because oneCCL is missing",
        accelerators=("cpu",),
    ),
    _Adapter(
        "deepspeed.comm.comm",
        "communication.allow_lone_rank",
        needs=("mpi_discovery",),
        loss="a script needs a launcher or mpi4py",
    ),
    _Adapter(
        "deepspeed.comm.torch",
        "communication.skip_shared_memory",
        needs=("build_shm_op",),
        since="0.15",
    ),
    Patch(
        "deepspeed.comm.torch",
        "repairs.all_reduce.route",
        needs=("TorchBackend.inference_all_reduce", "TorchBackend._reduce_op"),
        since="0.14.2",
        loss="inference_all_reduce is slower, since it does not use shared memory",
        guards=SHARED_MEMORY_ALL_REDUCE,
        accelerators=("cpu",),
    ),
    *(ONLY_ON_WINDOWS if os.name == "nt" else ()),
    _Adapter(
        "deepspeed.runtime.engine",
        "client_optimizers.accept_under_zero",
        needs=("is_zero_supported_optimizer",),
        loss="ZeRO takes ds_jit.optim's classes only with zero_allow_untested_optimizer",
    ),
    _Adapter("deepspeed.ops.adam.fused_adam", "fused_steps.shorten"),
    _Adapter("deepspeed.ops.lamb.fused_lamb", "fused_steps.shorten"),
    _Adapter("deepspeed.ops.lion.fused_lion", "fused_steps.shorten", since="0.11"),
    Patch(
        "accelerate",
        "repairs.accelerate_offload.keep_optimizer",
        since=None,
        loss="with offload, accelerate may replace ds_jit.optim's classes with Adam",
        guards=ACCELERATE_OFFLOAD,
    ),
    Patch("deepspeed", "repairs.nvme_resume.restore_everything", guards=NVME_OFFLOAD),
    Patch("deepspeed", "repairs.nvme_frozen.keep_in_checkpoints", guards=NVME_OFFLOAD),
    Patch(
        "deepspeed.inference.engine",
        "repairs.injection.choose_layers",
        needs=("InferenceEngine._apply_injection_policy", "InferenceEngine._generate"),
        guards=INJECTED_LAYERS,
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.runtime.hybrid_engine",
        "repairs.injection.choose_hybrid_layers",
        needs=("DeepSpeedHybridEngine.populate_all_inference_policies",),
        guards=INJECTED_LAYERS,
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.model_implementations.transformers.ds_transformer",
        "repairs.sequence_guard.guard_layers",
        needs=("DeepSpeedTransformerInference.forward",),
        guards=INJECTED_LAYERS,
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.ops.transformer.inference.op_binding.residual_add",
        "repairs.residual_add.add_attention_once",
        needs=("ResidualAddOp.forward",),
        guards=INJECTED_RMS_LAYERS,
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.ops.transformer.inference.diffusers_attention",
        "repairs.diffusion.attend_without_triton",
        needs=("load_triton_flash_attn",),
        loss="injection into diffusers needs an older Triton",
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.module_inject.containers.unet",
        "repairs.diffusion.keep_cross_attention_apart",
        needs=("UNetPolicy.attention",),
        guards=DIFFUSERS_INJECTION,
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.model_implementations.diffusers.unet",
        "repairs.diffusion.pass_timestep_condition",
        needs=("DSUNet._forward",),
        guards=DIFFUSERS_INJECTION,
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.model_implementations.transformers.clip_encoder",
        "repairs.diffusion.accept_flat_text_encoder",
        needs=("DSClipEncoder",),
        loss="injection into diffusers may fail with transformers 5",
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.inference.v2.engine_v2",
        "repairs.scheduling.count_free_blocks",
        needs=("InferenceEngineV2.can_schedule",),
        loss="the second inference engine's put may work only with do_checks=False",
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.inference.v2.engine_v2",
        "repairs.fastgen_batches.refuse_bad_batches",
        needs=("InferenceEngineV2.put",),
        guards=FASTGEN,
        accelerators=("cuda",),
    ),
    Patch(
        "deepspeed.inference.v2.model_implementations.inference_transformer_base",
        "repairs.fastgen_models.follow_configurations",
        needs=("DSTransformerModelBase.__init__",),
        guards=FASTGEN,
        accelerators=("cuda",),
    ),
    # Newer releases import Triton only when they use it, so they may drop this module.
    _Adapter(
        "deepspeed.model_implementations.transformers.ds_transformer",
        "triton_imports.run_or_skip",
        around=True,
        since=None,
        loss="importing DeepSpeed may fail where Triton does",
    ),
    _Adapter(
        "deepspeed",
        "fork_safety.run_without_starting_cuda",
        around=True,
        loss="a child forked after `import deepspeed` may be unable to use CUDA",
        accelerators=("cuda",),
    ),
    _Adapter("deepspeed", "eager.guard_compiled_functions", loss=_NEEDS_COMPILER),
    _Adapter("deepspeed.moe.sharded_moe", "eager.guard_compiled_functions", loss=_NEEDS_COMPILER),
    _Adapter(
        "deepspeed.runtime.zero.muon.original_muon",
        "eager.guard_compiled_functions",
        since="0.18.9",
        loss=_NEEDS_COMPILER,
    ),
    _Adapter("deepspeed.sequence.fpdt_layer", "eager.guard_compiled_functions", since="0.16.9"),
)
