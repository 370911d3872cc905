"""What is known of the ops of DeepSpeed for which ds_jit has no kernels."""

from typing import NamedTuple


class SourceOp(NamedTuple):
    module: str  # In deepspeed.ops.op_builder.
    builder: str
    least_major: int  # Of the GPU's compute capability.
    headers: tuple[str, ...]  # One for each of NVIDIA's libraries that its sources include.


_ALL = ("cublas_v2.h", "curand_kernel.h")

# The tests compare these with torch, and with nvcc's build of the same sources.
FROM_SOURCES = {
    "fused_glu": SourceOp("fused_glu", "FusedGLUBuilder", 8, ()),
    "inference_core_ops": SourceOp(
        "inference_core_ops", "InferenceCoreBuilder", 6, ("cublas_v2.h",)
    ),
    "ragged_ops": SourceOp("ragged_utils", "RaggedUtilsBuilder", 6, ()),
    "stochastic_transformer": SourceOp(
        "stochastic_transformer", "StochasticTransformerBuilder", 6, _ALL
    ),
    "transformer": SourceOp("transformer", "TransformerBuilder", 6, _ALL),
}

# Their sources go on after a product that cuBLAS refused, which only ds_jit's build can prevent.
IGNORE_CUBLAS_ERRORS = ("stochastic_transformer", "transformer")

# Why ds_jit does not try these.
NOT_PROVIDED = {
    "custom_collective": "it shares memory between two GPUs, which has not been tested with ds_jit",
    "dc": "it is built on the C++ internals of torch.distributed",
    "deepspeed_ccl_comm": "it links Intel's oneCCL",
    "sparse_attn": "it needs Triton 1 and torch 1",
}
