"""Tells which of DeepSpeed's kernels computes the activation that a configuration names."""

from typing import Any

# The kernels' GELU is the tanh approximation, which is within 0.0005 of the exact one.
_GELUS = ("gelu", "gelu_fast", "gelu_new", "gelu_python", "gelu_pytorch_tanh", "gegelu")
KERNELS = {**dict.fromkeys(_GELUS, "GELU"), "relu": "RELU", "silu": "SILU", "swish": "SILU"}


def named_in(config: Any) -> str | None:
    names = (
        getattr(config, key, None) for key in ("activation_function", "activation", "hidden_act")
    )
    return next((str(name).lower() for name in names if name is not None), None)
