"""ragged_device_ops on batches that DeepSpeed's own RaggedBatchWrapper has padded."""

from functools import partial
from types import SimpleNamespace

import pytest
import torch

import ds_jit
from ds_jit._check.cases import ragged
from ds_jit._check.cases.ragged_batch import RaggedBatch
from gpu_data import Random
from source_ops import hide_toolchain_from_the_hook

pytestmark = [pytest.mark.gpu, pytest.mark.xdist_group("inference_core")]


class DeepSpeedsBatch(RaggedBatch):
    """Its tables have room for `spare` more tokens, which may be fewer than those of padding."""

    def __init__(self, spare, lengths, device, page_size=64, padding=None):
        from deepspeed.inference.v2.ragged import DSStateManagerConfig, RaggedBatchWrapper

        super().__init__(lengths, device, page_size)
        config = DSStateManagerConfig(
            max_ragged_sequence_count=len(lengths), max_ragged_batch_size=self.tokens + spare
        )
        self.wrapper = wrapper = RaggedBatchWrapper(config)
        for (cached, new), table in zip(lengths, self._page_tables, strict=True):
            sequence = SimpleNamespace(seen_tokens=cached, kv_blocks_ptr=table.data_ptr())
            wrapper.insert_sequence(sequence, torch.randint(50, [new]))
        wrapper.finalize(padding=True)
        self.rows = wrapper.tensor_toks
        assert self.rows > self.tokens
        tables = (wrapper.batch_metadata_buffer, wrapper.inflight_seq_descriptors)
        tables += (wrapper.tokens_to_seq, wrapper.kv_ptrs)
        self.tables = [table() for table in tables]
        self._host_tables = [table(on_device=False) for table in tables]


@pytest.fixture(params=[0, 5, 200], ids="{} spare".format)
def new_batch(request, monkeypatch):
    hide_toolchain_from_the_hook(monkeypatch)
    return partial(DeepSpeedsBatch, request.param)


CASES = {
    "ragged_embed": ragged.embed,
    "gather_for_logits": ragged.gather_last_tokens,
    "linear_kv_copy": partial(ragged.append, rotated=0),
    "kv_rotary_embeddings": ragged.append,
    "kv_trained_rotary_embeddings": partial(ragged.append, frequency_type=torch.float32),
    "build_atoms and flash_attn_by_atoms": ragged.attention,
    "top_k_gating": ragged.choose_experts,
}


@pytest.mark.parametrize("function", CASES)
def test_each_function_takes_one(new_batch, monkeypatch, function):
    monkeypatch.setattr(ragged, "RaggedBatch", new_batch)
    CASES[function](ds_jit.load("ragged_device_ops"), Random(torch.float16))


def test_the_embeddings_may_be_more_or_less_padded_than_the_ids(new_batch):
    op, random = ds_jit.load("ragged_device_ops"), Random(torch.float16)
    words = random(50, 16)
    batch = new_batch([(0, 70), (9, 1)], words.device)
    ids = batch.wrapper.input_ids()
    for rows in (batch.tokens, batch.rows):
        output = random(rows, 16)
        expected = torch.cat([words[ids[: batch.tokens]], output[batch.tokens :]])
        op.ragged_embed(output, ids, words, None, 0, *batch.tables)
        assert torch.equal(output, expected)
