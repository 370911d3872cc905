"""`deepspeed.init_inference` with kernel injection, where nothing can be built."""

import os
import sys
from types import SimpleNamespace

import pytest

import packages
from ds_jit.deepspeed import conflicts
from environments import ON_CPU, free_port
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
def test_a_model_whose_mask_would_be_dropped_is_left_uninjected():
    result = printed_json(run(sys.executable, PROGRAMS / "inject.py", "opt:float16:uninjected"))
    assert result["errors"] == {"opt:float16:uninjected": pytest.approx(0, abs=0.02)}
    assert ["OPTForCausalLM uninjected" in warning for warning in result["warnings"]] == [True]


BERT, OPT = {"bert", "eager bert"}, {"opt", "eager opt"}


@pytest.mark.linux
@pytest.mark.parametrize(
    ("transformers", "injected", "reasons"),
    [
        ("4.43.4", {*BERT, *OPT, "bloom", "gpt2", "neox"}, {"neox with another base": "500"}),
        ("4.51.3", {*BERT, "gpt2", "llama"}, {"opt": "pip install transformers==4.48.3"}),
        ("4.54.1", BERT, {"llama": "padding mask", "gpt2": "pip install transformers==4.51.3"}),
        (None, set(), {"bert": "padding mask", "llama with biases": "attention_bias=True"}),
    ],
    ids=["4.43.4", "4.51.3", "4.54.1", "installed"],
)
def test_only_models_that_deepspeed_s_layers_get_right_are_injected(
    transformers, injected, reasons
):
    env = ON_CPU | (with_transformers(transformers) if transformers else {})
    found = printed_json(run(sys.executable, PROGRAMS / "layer_fitness.py", env=env))
    if transformers == "4.51.3":  # DeepSpeed does not find this release's GPT-NeoX.
        del found["neox"], found["neox with another base"]
    assert {model for model, reason in found.items() if reason is None} == injected
    assert all(reason in found[model] for model, reason in reasons.items()), found


@pytest.mark.linux
def test_the_other_ways_into_deepspeed_s_layers_are_closed_too(tmp_path):
    script = f"""
        import sys; sys.modules["mpi4py"] = None
        import ds_jit, deepspeed, pytest, torch
        from tiny_models import tiny_model
        model, prompt = tiny_model("llama", "cpu"), torch.tensor([[5, 6, 7]])
        expected = model.generate(prompt, max_new_tokens=5)
        saving = {{"save_mp_checkpoint_path": {str(tmp_path)!r}}}
        with pytest.raises(ds_jit.UnavailableError, match="cannot load or save this model"):
            deepspeed.init_inference(model, dtype="fp32", replace_with_kernel_inject=True, **saving)

        deepspeed.runtime.hybrid_engine.WorkspaceOp = object  # It loads a GPU's op.
        config = {{"train_batch_size": 1, "hybrid_engine": {{"enabled": True}}}}
        with pytest.warns(UserWarning, match="LlamaForCausalLM uninjected") as caught:
            engine = deepspeed.initialize(model=model, config=config)[0]
        assert caught.pop(UserWarning).filename == "<string>"
        engine.eval()
        assert torch.equal(engine.module.generate(prompt, max_new_tokens=5), expected)
    """
    python(script, env=ON_CPU, cwd=SUPPORT)
    assert not list(tmp_path.iterdir())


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
