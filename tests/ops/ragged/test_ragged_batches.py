"""The embeddings, the cache and the routing of ragged_device_ops, against float64."""

import itertools

import pytest
import torch

import ds_jit
from ds_jit._check.case import FLOAT_TYPES, HALF_TYPES
from ds_jit._check.cases import ragged
from ds_jit._check.cases.ragged_batch import RaggedBatch
from gpu_data import Random
from support import python

pytestmark = pytest.mark.gpu

# Around a warp's and a block's worth of packets, and what a block holds in registers.
CHANNELS = [0, 8, 248, 256, 264, 1032, 4096, 8200, 16392]
BATCHES = [[], [(0, 1)], [(0, 3), (23, 1), (24, 1), (20, 30)]]


@pytest.fixture
def op():
    return ds_jit.load("ragged_device_ops")


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_embeddings_and_last_tokens(op, dtype):
    for channels, lengths, offset in itertools.product(CHANNELS, BATCHES, [0, 1]):
        random = Random(dtype, offset)
        ragged.embed(op, random, lengths, channels, torch.int64, has_positions=True)
        ragged.embed(op, random, lengths, channels, torch.int32, has_positions=False)
        ragged.gather_last_tokens(op, random, lengths, channels)


def test_a_token_or_a_position_that_the_tables_lack_gives_nan(op):
    random = Random(torch.float16)
    words, positions, output = random(5, 8), random(7, 8), random(5, 8)
    batch = RaggedBatch([(3, 5)], words.device)
    ids = torch.tensor([4, 5, -1, 0, 0], device="cuda")
    op.ragged_embed(output, ids, words, positions, 0, *batch.tables)
    assert output.isnan().sum(1).tolist() == [0, 8, 8, 0, 8]


@pytest.mark.parametrize("dtype", HALF_TYPES)
@pytest.mark.parametrize(
    ("head_size", "rotated"), [(16, 16), (64, 0), (80, 32), (96, 48), (128, 128), (256, 256)]
)
def test_appending_to_the_cache(op, dtype, head_size, rotated):
    for heads, lengths in itertools.product([(1, 1), (14, 2), (71, 1), (9, 9)], BATCHES):
        ragged.append(op, Random(dtype), lengths, heads, head_size, rotated)


@pytest.mark.parametrize("dtype", HALF_TYPES)
def test_given_frequencies(op, dtype):
    for frequency_type in (torch.float32, dtype):
        ragged.append(op, Random(dtype), frequency_type=frequency_type)


def test_unaligned_projections_give_the_same_cache_and_queries(op):
    batch = RaggedBatch([(7, 5)], torch.device("cuda"))
    projected = Random(torch.float16)(5, 3 * 64)
    unaligned = Random(torch.float16, 1).copy(projected)
    caches = projected.new_zeros(2, batch.pages, batch.page_size, 2, 1, 64)
    for cache, each in zip(caches, (projected, unaligned), strict=True):
        op.kv_rotary_embeddings(cache, *each.chunk(3, 1), 64, 1e4, *batch.tables)
    assert caches[0].any()
    assert torch.equal(*caches)
    assert torch.equal(projected, unaligned)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
@pytest.mark.parametrize(
    ("experts", "top_k"), [(1, 1), (8, 2), (31, 3), (32, 32), (33, 8), (1025, 6)]
)
def test_choosing_experts(op, dtype, experts, top_k):
    for tokens, offset in itertools.product([0, 1, 2, 3, 130], [0, 1]):
        ragged.choose_experts(op, Random(dtype, offset), tokens, experts, top_k)


def test_logits_that_are_not_finite_still_choose_distinct_experts(op):
    logits = torch.tensor([[-torch.inf, 1, -torch.inf], [0, torch.nan, 1]], device="cuda")
    counts, scores = logits.new_zeros(3).int(), logits.new_zeros(2, 2)
    chosen, offsets = scores.int(), scores.int()
    op.top_k_gating(counts, scores, chosen, offsets, logits, logits.new_tensor([2, 1]).int())
    assert chosen.tolist() == [[1, 0], [1, 2]]
    assert scores[0].tolist() == [1, 0]
    assert scores[1].isnan().all()


@pytest.mark.parametrize("dtype", HALF_TYPES)
@pytest.mark.parametrize(("experts", "top_k"), [(1, 1), (8, 2), (33, 3), (300, 8)])
def test_scattering_and_gathering(op, dtype, experts, top_k):
    for channels, tokens, offset in itertools.product(CHANNELS, [0, 1, 7], [0, 1]):
        random = Random(dtype, offset)
        ragged.scatter_and_gather(op, random, tokens, experts, top_k, channels, offset == 0)


@pytest.mark.parametrize(
    ("pages", "entries"), [(1, 130), (4, 129)], ids=["a page outside the cache", "a short table"]
)
def test_tables_that_do_not_fit_are_an_error(pages, entries):
    script = f"""
        import torch, ds_jit
        from ds_jit._check.cases.ragged_batch import RaggedBatch
        batch = RaggedBatch([(0, 130)], torch.device("cuda"))
        x = torch.ones(130, 16, dtype=torch.float16, device="cuda")
        cache = x.new_zeros({pages}, 64, 2, 1, 16)
        batch.tables[2] = batch.tables[2][:{entries}]
        print("launching", flush=True)
        ds_jit.load("ragged_device_ops").linear_kv_copy(cache, x, x, x, *batch.tables)
        torch.cuda.synchronize()
    """
    assert python(script, status=1).stdout == "launching\n"
