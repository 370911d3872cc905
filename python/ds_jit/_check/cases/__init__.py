"""What `ds-jit check` runs: each op's functions on random data, against formulas in float64."""

from ds_jit._check.case import Cases
from ds_jit._check.cases import (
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
