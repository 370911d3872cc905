"""The cases of the ops that run from DeepSpeed's sources. They call functions, not every kernel."""

from ds_jit._check.case import Cases
from ds_jit._check.cases.from_sources import fused_glu, inference_core, ragged_buffers, transformer

# By op.
CASES: dict[str, Cases] = {
    "fused_glu": fused_glu.cases,
    "inference_core_ops": inference_core.cases,
    "ragged_ops": ragged_buffers.cases,
    "stochastic_transformer": transformer.stochastic_cases,
    "transformer": transformer.cases,
}
