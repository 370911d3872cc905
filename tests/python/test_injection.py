"""`deepspeed.init_inference` with kernel injection, where nothing can be built."""

import os
import sys
from types import SimpleNamespace

import pytest

import packages
from ds_jit.deepspeed import injection
from support import CHECKOUT, PROGRAMS, printed_json, run, without_toolchain

# Of the logits' spread. A prompt in float32 goes through TF32.
TOLERANCES = {"float32": 0.01, "float16": 0.02, "bfloat16": 0.15}


def cases_for(*models):
    manners = ["float32:single", "float32:indirect", "float16:padded", "bfloat16:padded"]
    return [f"{model}:{manner}" for model in models for manner in manners]


def run_with(transformers, *command):
    env = {"PYTHONPATH": packages.installed(f"transformers=={transformers}")}
    return run(*([] if os.name == "nt" else without_toolchain()), sys.executable, *command, env=env)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("transformers", "cases"),
    [
        ("4.51.3", [*cases_for("gpt2"), "gpt2:float32:xtts"]),
        ("4.51.3", [*cases_for("llama", "bert"), "bert:float16:graph"]),
        ("4.48.3", cases_for("opt")),
        ("4.44.2", cases_for("neox")),
        ("4.43.4", cases_for("bloom")),
    ],
    ids=["gpt2", "llama and bert", "opt", "neox", "bloom"],
)
def test_logits_match_the_model_left_alone(transformers, cases):
    result = printed_json(run_with(transformers, PROGRAMS / "inject.py", *cases))
    print(result["errors"])
    assert result["errors"] == {
        case: pytest.approx(0, abs=TOLERANCES[case.split(":")[1]]) for case in cases
    }
    assert any("matvec" in kernel for kernel in result["kernels"])
    assert not result["warnings"]


@pytest.mark.gpu
def test_the_example():
    assert "the same 100 tokens" in run_with("4.51.3", CHECKOUT / "examples/generate.py").stdout


@pytest.mark.gpu
def test_the_newest_transformers_gets_the_warning():
    result = printed_json(run(sys.executable, PROGRAMS / "inject.py", "gpt2:float16:padded"))
    assert ["transformers==4.51.3" in warning for warning in result["warnings"]] == [True]


@pytest.mark.parametrize(
    ("model_type", "version", "injected", "advice"),
    [
        ("gpt2", "4.51.3", True, None),
        ("gpt2", "4.52.0.dev0", True, "padding mask.*==4.51.3"),
        ("gpt2", "5.1.0", False, None),
        ("gpt_neox", "4.51.3", True, "do nothing.*==4.44.2"),
        ("llama", "4.47.1", True, "==4.51.3"),
        ("bloom", "4.44.0", True, "==4.43.4"),
    ],
)
def test_a_warning_names_a_transformers_that_works(
    model_type, version, injected, advice, monkeypatch, recwarn
):
    class InferenceEngine:
        def __init__(self, model, config):
            self.module = model

    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(__version__=version))
    injection.warn_about_transformers(SimpleNamespace(InferenceEngine=InferenceEngine))
    model = SimpleNamespace(config=SimpleNamespace(model_type=model_type))
    config = SimpleNamespace(replace_with_kernel_inject=injected)
    if advice:
        with pytest.warns(UserWarning, match=advice):
            InferenceEngine(model, config=config)
    else:
        assert InferenceEngine(model, config=config).module is model
        assert not recwarn
