"""For tests of the ops that run from DeepSpeed's sources."""

import pytest

import ds_jit
from ds_jit.deepspeed.ops import toolchain


def load_or_skip(name):
    answer = ds_jit.available(name)
    if not answer and any(cause in answer.reason for cause in ("nvidia-", "compute capability")):
        pytest.skip(answer.reason)
    return ds_jit.load(name)


def hide_toolchain_from_the_hook(monkeypatch):
    """DeepSpeed's builders then turn to ds_jit in this process, even if nvcc is here."""
    monkeypatch.setattr(toolchain, "missing_host_tools", lambda: ["a C++ compiler"])


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    return ((actual.double() - expected).norm() / expected.norm()).item()
