"""The hook into DeepSpeed. Private: nothing here is for users to call.

Each patch waits for one DeepSpeed module, so a process that never imports DeepSpeed loads none.
"""

import os

from ds_jit.deepspeed.import_watcher import watch_imports

# DeepSpeed's module, and the function of this package that is given it once it has run.
_AFTER = {
    "deepspeed.ops.op_builder.builder": "builders.patch",
    # With DeepSpeed's checkout on sys.path, its accelerators prefer this copy of the builders.
    "op_builder.builder": "builders.patch",
    "deepspeed.accelerator.cpu_accelerator": "cpu_builders.offer",
    "deepspeed.ops.op_builder.all_ops": "cpu_builders.add_to_all_ops",
    "deepspeed.ops": "builders.refresh_probes",
    "deepspeed.env_report": "ds_report.patch",
    "deepspeed.comm.ccl": "communication.skip_oneccl",
    "deepspeed.comm": "communication.suit_windows",
    "deepspeed.comm.comm": "communication.allow_lone_rank",
    "deepspeed.comm.torch": "communication.spare_lone_rank",
    "deepspeed.inference.engine": "injection.warn_about_versions",
    "deepspeed.ops.transformer.inference.ds_attention": "direct_layers.shorten_attention",
    "deepspeed.ops.transformer.inference.ds_mlp": "direct_layers.shorten_mlp",
    "deepspeed.ops.transformer.inference.op_binding.residual_add": "injection.add_attention_once",
    "deepspeed.ops.triton_ops._triton": "triton_imports.check_driver",
    "deepspeed": "eager.guard_compiled_functions",
    "deepspeed.moe.sharded_moe": "eager.guard_compiled_functions",
    "deepspeed.runtime.zero.muon.original_muon": "eager.guard_compiled_functions",
    "deepspeed.sequence.fpdt_layer": "eager.guard_compiled_functions",
}

# DeepSpeed's module, and the function that runs it.
_AROUND = {
    "deepspeed": "fork_safety.run_without_starting_cuda",
    "deepspeed.model_implementations.transformers.ds_transformer": "triton_imports.run_or_skip",
}


def is_disabled() -> bool:
    value = os.environ.get("DS_JIT_DISABLE", "").strip(" \t\r\"'").lower()
    return value not in ("", "0", "false", "no", "off")


def install_hook() -> None:
    if not is_disabled():
        watch_imports(__name__, after=_AFTER, around=_AROUND)
