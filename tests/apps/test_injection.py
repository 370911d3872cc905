"""`deepspeed.init_inference` with kernel injection, where nothing can be built."""

import os
import sys
from types import SimpleNamespace

import pytest

from ds_jit.deepspeed import injection
from environments import free_port
from injected import assert_logits_match, cases_for, with_transformers
from support import CHECKOUT, PROGRAMS, printed_json, run, without_toolchain


def run_with(transformers, *command):
    hidden = [] if os.name == "nt" else without_toolchain()
    return run(*hidden, sys.executable, *command, env=with_transformers(transformers))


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
    assert_logits_match(run_with(transformers, PROGRAMS / "inject.py", *cases), cases)


@pytest.mark.gpu
@pytest.mark.linux
def test_two_ranks_share_a_model():
    cases = ["gpt2:float32:single", "gpt2:float16:padded", "llama:float16:padded"]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [*launcher, f"--master-port={free_port()}", PROGRAMS / "inject.py", *cases]
    assert_logits_match(run_with("4.51.3", *command), cases)


@pytest.mark.gpu
def test_the_hybrid_engine():
    cases = ["opt:float16:hybrid"]
    assert_logits_match(run_with("4.48.3", PROGRAMS / "inject.py", *cases), cases)


@pytest.mark.gpu
def test_the_example():
    assert "the same 100 tokens" in run_with("4.51.3", CHECKOUT / "examples/generate.py").stdout


@pytest.mark.gpu
def test_the_newest_transformers_gets_the_warning():
    result = printed_json(run(sys.executable, PROGRAMS / "inject.py", "gpt2:float16:padded"))
    assert ["transformers==4.51.3" in warning for warning in result["warnings"]] == [True]


@pytest.mark.parametrize(
    ("model_type", "transformers", "deepspeed", "injected", "advice"),
    [
        ("gpt2", "4.51.3", "0.15.0", True, None),
        ("gpt2", "4.52.0.dev0", "0.20.3", True, "padding mask.*==4.51.3"),
        ("gpt2", "5.1.0", "0.20.3", False, None),
        ("gpt_neox", "4.51.3", "0.20.3", True, "do nothing.*==4.44.2"),
        ("llama", "4.47.1", "0.20.3", True, "==4.51.3"),
        ("llama", "4.51.3", "0.17.2", True, "needs DeepSpeed 0.17.3"),
        ("llama", "4.51.3", "0.17.3", True, None),
        ("bloom", "4.44.0", "0.20.3", True, "==4.43.4"),
    ],
)
def test_a_warning_names_a_version_that_works(
    model_type, transformers, deepspeed, injected, advice, monkeypatch, recwarn
):
    class InferenceEngine:
        def __init__(self, model, config):
            self.module = model

    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(__version__=transformers))
    monkeypatch.setitem(sys.modules, "deepspeed", SimpleNamespace(__version__=deepspeed))
    injection.warn_about_versions(SimpleNamespace(InferenceEngine=InferenceEngine))
    model = SimpleNamespace(config=SimpleNamespace(model_type=model_type))
    config = SimpleNamespace(replace_with_kernel_inject=injected)
    if advice:
        with pytest.warns(UserWarning, match=advice):
            InferenceEngine(model, config=config)
    else:
        assert InferenceEngine(model, config=config).module is model
        assert not recwarn
