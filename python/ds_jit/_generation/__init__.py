"""Runs the decoder stacks of transformers models on ds_jit's own kernels."""
