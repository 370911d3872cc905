"""The private parts of ds_jit.optim."""
