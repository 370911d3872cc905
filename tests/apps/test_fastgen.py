"""DeepSpeed's second inference engine, where nothing can be built."""

import sys

import pytest

from support import PROGRAMS, printed_json, run, without_toolchain


@pytest.mark.gpu
@pytest.mark.linux
@pytest.mark.parametrize("model", ["LlamaForCausalLM", "MixtralForCausalLM"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.03), ("bfloat16", 0.2)])
def test_logits_over_ragged_batches_match_transformers(model, dtype, tolerance):
    sandbox = [*without_toolchain(), "--keep-wheels-headers"]  # Those of ds-jit[headers].
    result = printed_json(run(*sandbox, sys.executable, PROGRAMS / "fastgen.py", model, dtype))
    assert len(result["errors"]) == 16
    assert all(error < tolerance for error in result["errors"]), result["errors"]
    kernels = " ".join(result["kernels"])
    assert "attend_to_prompts" in kernels
    assert ("multiply_groups" in kernels) == ("Mixtral" in model)
