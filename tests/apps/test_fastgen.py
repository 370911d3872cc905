"""DeepSpeed's second inference engine, where nothing can be built."""

import sys

import pytest

from ds_jit.deepspeed.communication import LOOPBACK
from environments import ON_CPU, free_port
from support import PROGRAMS, printed_json, python, run, without_toolchain

pytestmark = pytest.mark.linux


@pytest.mark.gpu
@pytest.mark.parametrize("model", ["LlamaForCausalLM", "MixtralForCausalLM", "OPTForCausalLM"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.02), ("bfloat16", 0.12)])
def test_logits_over_ragged_batches_match_transformers(model, dtype, tolerance):
    sandbox = [*without_toolchain(), "--keep-wheels-headers"]  # Those of ds-jit[headers].
    program = [sys.executable, PROGRAMS / "fastgen.py", model, dtype]
    result = printed_json(run(*sandbox, *program, env=LOOPBACK | {"MASTER_PORT": free_port()}))
    assert len(result["errors"]) == 16
    assert all(error < tolerance for error in result["errors"]), result["errors"]
    kernels = " ".join(result["kernels"])
    assert "attend_to_prompts" in kernels
    assert ("multiply_groups" in kernels) == ("Mixtral" in model)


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
