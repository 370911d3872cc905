"""DeepSpeed's second inference engine, where nothing can be built."""

import os
import sys

import pytest

import packages
from ds_jit.deepspeed.adapters.communication import LOOPBACK
from environments import ON_CPU, free_port
from fastgen_cases import REFUSED, RUNNING
from support import PROGRAMS, printed_json, python, run, without_toolchain

pytestmark = pytest.mark.linux


TOLERANCES = {"float16": 0.02, "bfloat16": 0.12}


def errors_of(device, dtype, cases, env=None):
    on_gpu = device == "cuda"
    sandbox = [*without_toolchain(), "--keep-wheels-headers"] if on_gpu else []  # ds-jit[headers]
    env = LOOPBACK | {"MASTER_PORT": free_port()} | ({} if on_gpu else ON_CPU) | (env or {})
    finished = run(
        *sandbox, sys.executable, PROGRAMS / "fastgen.py", device, dtype, *cases, env=env
    )
    print(finished.stderr[-6000:])
    result = printed_json(finished)
    assert any("attend_to_prompts" in kernel for kernel in result["kernels"]) == on_gpu
    return result["errors"]


def assert_logits_match(device, dtype, cases, env=None):
    errors = errors_of(device, dtype, cases, env)
    print(errors)
    assert errors == dict.fromkeys(cases, pytest.approx(0, abs=TOLERANCES[dtype]))


def test_every_model_follows_its_configuration(device):
    assert_logits_match(device, "float16", RUNNING)


def test_logits_in_bfloat16_match_transformers(device):
    assert_logits_match(device, "bfloat16", ["llama", "sliding mixtral", "opt", "qwen2"])


@pytest.mark.older_release
def test_older_releases_follow_the_configuration_too():
    releases = ["deepspeed==0.18.9", "transformers==4.51.3"]
    env = {"PYTHONPATH": os.pathsep.join(str(packages.installed(each)) for each in releases)}
    assert_logits_match("cpu", "float16", ["llama 3.1", "mistral", "falcon", "phi"], env)


def test_what_the_engine_cannot_compute_is_refused():
    errors = errors_of("cpu", "float16", REFUSED)
    assert not {case: errors[case] for case in REFUSED if REFUSED[case][2] not in str(errors[case])}


def test_a_serialized_falcon_is_right_or_refused():
    ways = ["serialized", "serialized by DeepSpeed alone"]
    ours, theirs = errors_of(
        "cpu", "float16", [f"falcon with all heads: {way}" for way in ways]
    ).values()
    assert ours == pytest.approx(0, abs=TOLERANCES["float16"])
    assert "in the wrong order; build it from the model" in theirs


def test_the_engine_can_say_whether_a_batch_fits():
    script = """
        from functools import partial
        from types import SimpleNamespace as Parts
        import ds_jit
        from deepspeed.inference.v2 import InferenceEngineV2, RaggedInferenceEngineConfig
        from deepspeed.inference.v2.model_implementations import DSTransformerModelBase
        from deepspeed.inference.v2.ragged.kv_cache import BlockedKVCache

        # DeepSpeed's own methods, on the few attributes that they read.
        free = BlockedKVCache.free_blocks.fget(Parts(_allocators=[Parts(free_blocks=3)]))
        model = Parts(attn=Parts(kv_block_size=64))
        model.get_kv_requirements = partial(DSTransformerModelBase.get_kv_requirements, model)
        engine = InferenceEngineV2.__new__(InferenceEngineV2)
        engine._config, engine._model = RaggedInferenceEngineConfig(), model
        engine._state_manager = Parts(free_blocks=free, n_tracked_sequences=0, get_sequence={}.get)
        print([engine.can_schedule([0, 1], [65, last]).name for last in (64, 65)])
    """
    assert "['Success', 'KVCacheLimitExceeded']" in python(script, env=ON_CPU).stdout
