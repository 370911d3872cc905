"""A feature raises if DeepSpeed has changed under a patch that keeps its results right."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from ds_jit._cli.enable import hook_text
from environments import ON_CPU
from support import SUPPORT, printed_json, python, run, warnings_in

pytestmark = pytest.mark.linux

# It starts each feature as DeepSpeed does, and prints those that ds_jit refuses.
START_FEATURES = """
    import sys; sys.modules["mpi4py"] = None
    import ds_jit, deepspeed, json, torch
    from types import SimpleNamespace as Parts
    from deepspeed.accelerator import get_accelerator
    from deepspeed.ops.op_builder import AsyncIOBuilder
    from deepspeed.ops.op_builder.ragged_ops import RaggedOpsBuilder
    from deepspeed.ops.op_builder.transformer_inference import InferenceBuilder
    from deepspeed.utils.types import NormType
    from ds_jit._hook import patching
    from ds_jit.deepspeed import patches
    from ds_jit.deepspeed.repairs import sequence_guard
    from nvme_training import start, train

    def run_llama_s_layer():
        config = Parts(norm_type=NormType.RMSNorm, triangular_masking=False)
        deepspeed.ops.transformer.DeepSpeedTransformerInference.forward(Parts(config=config))

    def inject_pipeline():
        config = Parts(replace_with_kernel_inject=True)
        deepspeed.InferenceEngine._apply_injection_policy(Parts(module=Parts()), config)

    assert train(start(None), [0])
    get_accelerator()._name, ds_jit._machine.why_no_gpu = "cuda", lambda: None
    with patching.attempt(patches.Patch("", "", guards="layers")):  # On the CPU it did nothing.
        sequence_guard.guard_layers(deepspeed.ops.transformer)
    features = {
        "nvme": AsyncIOBuilder().load,
        "fastgen": RaggedOpsBuilder().load,
        "layers": InferenceBuilder().load,
        "llama": run_llama_s_layer,
        "diffusers": inject_pipeline,
    }
    refused = {}
    for name, start_feature in features.items():
        try:
            start_feature()
        except ds_jit.UnavailableError as error:
            refused[name] = str(error)
        except AttributeError:  # DeepSpeed has gone on to use a stand-in.
            assert name in ("llama", "diffusers")
    print(json.dumps({"refused": refused}))
"""


def changed_deepspeed(folder, moved=(), renamed=()):
    """Returns the environment for a copy in which modules and other names end in `_2`."""
    copy = folder / "deepspeed"
    run("cp", "--recursive", "--symbolic-link", Path(find_spec("deepspeed").origin).parent, copy)
    patterns = [rf"(?<=\.){Path(each).stem}(?= import)" for each in moved]
    pattern = "|".join([*patterns, *(rf"\b{name}\b(?! import)" for name in renamed)])
    for path in copy.rglob("*.py"):
        source, count = re.subn(pattern, r"\g<0>_2", path.read_text())
        if count:
            path.unlink()
            path.write_text(source)
    for path in (copy / each for each in moved):
        path.rename(path.with_stem(f"{path.stem}_2"))
    return {**ON_CPU, "PYTHONPATH": folder}


@pytest.mark.parametrize(
    ("changes", "causes"),
    [
        (
            {
                "moved": [
                    "inference/v2/model_implementations/inference_transformer_base.py",
                    "ops/transformer/inference/op_binding/residual_add.py",
                ],
                "renamed": ["load_checkpoint"],
            },
            {"fastgen": "no module", "llama": "no module", "nvme": "load_checkpoint"},
        ),
        (
            {
                "moved": ["model_implementations/transformers/ds_transformer.py"],
                "renamed": ["make_unembedding_layer", "DSUNet"],
            },
            {"layers": "no module", "fastgen": "make_unembedding_layer", "diffusers": "DSUNet"},
        ),
    ],
    ids=["some", "others"],
)
@pytest.mark.slow
def test_only_the_features_that_have_lost_a_guard_raise(tmp_path, changes, causes):
    env = changed_deepspeed(tmp_path, **changes)
    refused = printed_json(python(START_FEATURES, env=env, cwd=SUPPORT))["refused"]
    assert refused.keys() == causes.keys()
    assert all(cause in refused[name] for name, cause in causes.items()), refused
    assert all("could give wrong results" in message for message in refused.values())


@pytest.mark.slow
def test_a_resume_that_cannot_be_mended_raises_before_it_changes_anything(tmp_path):
    script = f"""
        import sys; sys.modules["mpi4py"] = None
        import ds_jit, pytest
        from nvme_training import start, train
        engine = start({str(tmp_path / "swap")!r})
        engine.save_checkpoint({str(tmp_path / "on nvme")!r})
        train(engine, [0])
        with pytest.raises(ds_jit.UnavailableError, match="NVMe offload .*_release_sub_group"):
            engine.load_checkpoint({str(tmp_path / "on nvme")!r})
        assert engine.global_steps == 1
        start(None).save_checkpoint({str(tmp_path / "in memory")!r})
        assert start(None).load_checkpoint({str(tmp_path / "in memory")!r})[0]
    """
    python(script, env=changed_deepspeed(tmp_path, renamed=["_release_sub_group"]), cwd=SUPPORT)


def test_the_guards_of_layers_take_arguments_by_position_too():
    script = """
        import ds_jit, deepspeed, pytest, torch
        from types import SimpleNamespace as Parts
        from deepspeed.accelerator import get_accelerator
        from deepspeed.model_implementations.diffusers.unet import DSUNet
        from deepspeed.ops.transformer.inference.op_binding import residual_add as module
        from deepspeed.utils.types import NormType
        from ds_jit.deepspeed.repairs import residual_add

        wrapper = Parts(unet=lambda *_, **given: given)
        assert DSUNet._forward(wrapper, 1, 2, 3, True, None, "condition")["timestep_cond"]
        assert DSUNet._forward(wrapper, 1, 2, 3, timestep_cond="condition")["timestep_cond"]
        with pytest.raises(ds_jit.UnavailableError, match="into diffusers could give wrong"):
            DSUNet._forward(Parts(renamed=wrapper.unet), 1, 2, 3, timestep_cond="condition")

        get_accelerator()._name = "cuda"
        residual_add.add_attention_once(module)
        op = Parts(_vector_add=lambda a, b, scale: a + b * scale)
        layer = Parts(config=Parts(norm_type=NormType.RMSNorm, mp_size=1), inference_module=op)
        assert module.ResidualAddOp.forward(layer, 1, 10, False, 100, None, None, None) == 11
    """
    python(script, env=ON_CPU)


def test_accelerate_cannot_replace_an_optimizer_unnoticed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(hook_text())  # As after `ds-jit enable`.
    script = """
        import accelerate, ds_jit.optim, pytest, torch
        from types import SimpleNamespace as Parts

        class Renamed(dict):
            def __setitem__(self, key, value):
                pass

        weights = [torch.ones(1, requires_grad=True)]
        lion = ds_jit.optim.Lion(weights)
        accelerator = accelerate.Accelerator(cpu=True)
        accelerate.Accelerator.distributed_type = accelerate.DistributedType.DEEPSPEED
        accelerate.state.AcceleratorState.deepspeed_plugin = Parts(deepspeed_config=Renamed())
        accelerator._prepare_deepspeed = lambda *_: [torch.optim.Adam(weights)]
        with pytest.raises(ds_jit.UnavailableError, match="has replaced the optimizer"):
            accelerator.prepare(lion)
    """
    assert not warnings_in(python(script, env={**ON_CPU, "PYTHONPATH": tmp_path}))
