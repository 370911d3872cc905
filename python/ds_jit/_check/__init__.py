"""Runs ops and Triton to see whether they work here, for `ds-jit check` and `report`."""
