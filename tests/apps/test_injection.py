"""`deepspeed.init_inference` with kernel injection, where nothing can be built."""

import os
import sys
from types import SimpleNamespace

import pytest

import packages
from ds_jit.deepspeed import conflicts, injection
from environments import free_port
from injected import assert_logits_match, cases_for, with_transformers
from support import CHECKOUT, PROGRAMS, SUPPORT, printed_json, python, run, without_toolchain


def run_with(transformers, *command):
    hidden = [] if os.name == "nt" else without_toolchain()
    env = with_transformers(transformers) if transformers else {}
    return run(*hidden, sys.executable, *command, env=env)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("transformers", "cases"),
    [
        (None, [*cases_for("gpt2", "llama"), "gpt2:float32:xtts"]),
        ("4.51.3", [*cases_for("bert"), "bert:float16:graph"]),
        ("4.48.3", [*cases_for("opt"), "opt:float16:misused"]),
        ("4.44.2", [*cases_for("neox"), "neox:float16:misused"]),
        ("4.43.4", cases_for("bloom")),
    ],
    ids=["gpt2 and llama", "bert", "opt", "neox", "bloom"],
)
def test_logits_match_the_model_left_alone(transformers, cases):
    assert_logits_match(run_with(transformers, PROGRAMS / "inject.py", *cases), cases)


@pytest.mark.gpu
def test_init_inference_refuses_int8_but_deepspeed_s_layers_run_with_it():
    cases = ["opt:int8:padded"]
    assert_logits_match(run_with("4.48.3", PROGRAMS / "inject.py", *cases), cases)


@pytest.mark.gpu
def test_diffusers_pipelines_match_those_left_alone():
    hidden = [] if os.name == "nt" else without_toolchain()
    env = {"PYTHONPATH": packages.installed(packages.DIFFUSERS)}
    result = printed_json(run(*hidden, sys.executable, PROGRAMS / "diffusion.py", env=env))
    variants = ["plain", "wide text", "guidance embedding"]
    assert result["errors"] == dict.fromkeys(variants, pytest.approx(0, abs=0.05))
    assert any("::normalize" in kernel for kernel in result["kernels"])


@pytest.mark.gpu
@pytest.mark.linux
def test_two_ranks_share_a_model():
    cases = ["gpt2:float32:single", "gpt2:float16:padded", "llama:float16:padded"]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [*launcher, f"--master-port={free_port()}", PROGRAMS / "inject.py", *cases]
    assert_logits_match(run_with("4.51.3", *command), cases)


@pytest.mark.gpu
@pytest.mark.parametrize("manner", ["hybrid", "hybrid graph"])
def test_the_hybrid_engine(manner):
    cases = [f"opt:float16:{manner}"]
    assert_logits_match(run_with("4.48.3", PROGRAMS / "inject.py", *cases), cases)


@pytest.mark.gpu
def test_the_example():
    assert "the same 100 tokens" in run_with(None, CHECKOUT / "examples/generate.py").stdout


@pytest.mark.gpu
def test_deepspeed_s_own_layers_get_a_warning_with_the_newest_transformers():
    result = printed_json(run(sys.executable, PROGRAMS / "inject.py", "opt:float16:padded"))
    assert ["injection for opt may fail" in warning for warning in result["warnings"]] == [True]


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
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(__version__=transformers))
    monkeypatch.setitem(sys.modules, "deepspeed", SimpleNamespace(__version__=deepspeed))
    monkeypatch.setattr(injection, "supported_accelerator", lambda: "cuda")
    monkeypatch.setattr(conflicts.metadata, "distributions", list)
    engine = stand_in_engine(SimpleNamespace(config=SimpleNamespace(model_type=model_type)))
    config = SimpleNamespace(replace_with_kernel_inject=injected)
    if advice:
        with pytest.warns(UserWarning, match=advice):
            engine._apply_injection_policy(config)
    else:
        assert engine._apply_injection_policy(config) == "DeepSpeed's layers"
        assert not recwarn


def stand_in_engine(model):
    class InferenceEngine:
        module = model

        def _apply_injection_policy(self, config):
            return "DeepSpeed's layers"

        def _generate(self):
            return "DeepSpeed's generate"

    injection.inject_known_models(SimpleNamespace(InferenceEngine=InferenceEngine))
    return InferenceEngine()


@pytest.mark.parametrize(
    ("requirement", "remedy"),
    [
        ("transformers>=4.57", "since some-app needs transformers>=4.57"),
        ("transformers[torch] (>=4.33,<4.60)", "pip install transformers==4.48.3"),
        ("transformers>=4.57; extra == 'dev'", "pip install transformers==4.48.3"),
        ("transformers-stream-generator>=9", "pip install transformers==4.48.3"),
        ("transformers ~ nonsense", "pip install transformers==4.48.3"),
    ],
)
def test_no_release_is_advised_that_an_installed_package_forbids(requirement, remedy, monkeypatch):
    application = SimpleNamespace(name="some-app", requires=["numpy", requirement])
    monkeypatch.setattr(conflicts.metadata, "distributions", lambda: [application])
    versions = {"deepspeed": "0.20.3", "transformers": "4.57.6"}
    (conflict,) = conflicts.injection_conflicts(versions, "opt")
    assert remedy in conflict["remedy"]


@pytest.mark.linux
def test_init_inference_keeps_a_known_model_s_layers_and_allows_beams():
    script = """
        import sys; sys.modules["mpi4py"] = None
        import ds_jit, deepspeed, torch
        from tiny_models import fallbacks, kernels_for, tiny_model
        model, prompt = tiny_model("qwen3", "cpu"), torch.tensor([[5, 6, 7]])
        names, options = list(model.state_dict()), {"num_beams": 3, "max_new_tokens": 5}
        expected = model.generate(prompt, **options)
        engine = deepspeed.init_inference(model, dtype="fp32", replace_with_kernel_inject=True)
        with kernels_for("cpu"), fallbacks() as reasons:
            assert torch.equal(engine.generate(prompt, **options), expected)
        assert "forward" in vars(model.model) and not reasons
        assert list(engine.module.state_dict()) == names
    """
    python(script, env={"DS_ACCELERATOR": "cpu"}, cwd=SUPPORT)
