"""What `ds-jit check` runs: each op's functions on random data, against formulas in float64."""

from ds_jit._references import (
    collectives,
    evoformer,
    generation,
    grouped_product,
    inference,
    optimizers,
    quantization,
    ragged,
    random_ltd,
    storage,
)
from ds_jit._references.case import Cases

# By op.
CASES: dict[str, Cases] = {
    **collectives.CASES,
    **evoformer.CASES,
    **generation.CASES,
    **grouped_product.CASES,
    **inference.CASES,
    **optimizers.CASES,
    **quantization.CASES,
    **ragged.CASES,
    **random_ltd.CASES,
    **storage.CASES,
}
