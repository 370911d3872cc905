"""Each op family's formulas in float64, which `ds-jit check` and the tests share."""
