"""Cases for programs/inject.py, and what it must print."""

import pytest

import packages
from support import printed_json

# Of the logits' spread. In DeepSpeed's layers, a prompt in float32 goes through TF32.
TOLERANCES = {"float32": 0.01, "float16": 0.02, "bfloat16": 0.15, "int8": 0.15}


def cases_for(*models):
    manners = ["float32:single", "float16:padded", "bfloat16:padded"]
    return [f"{model}:{manner}" for model in models for manner in manners]


def with_transformers(release):
    return {"PYTHONPATH": packages.installed(f"transformers=={release}")}


def assert_logits_match(finished, cases):
    result = printed_json(finished)
    print(result["errors"])
    assert result["errors"] == {
        case: pytest.approx(0, abs=TOLERANCES[case.split(":")[1]]) for case in cases
    }, finished.stderr[-3000:]
    # BERT generates nothing, and the products of a whole prompt go to cuBLAS.
    generates = not all(case.startswith("bert:") for case in cases)
    signs = ("::matvec", "::project") if generates else ("::normalize",)
    assert any(sign in kernel for sign in signs for kernel in result["kernels"])
    assert not result["warnings"]
