"""The paged attention of ragged_device_ops, against float64."""

import random

import pytest
import torch

import ds_jit
from ds_jit._check.case import HALF_TYPES
from ds_jit._check.cases.ragged import attention
from ds_jit._check.cases.ragged_batch import RaggedBatch
from gpu_data import Random

EDGES = [1, 2, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257]


@pytest.fixture
def op():
    return ds_jit.load("ragged_device_ops")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", HALF_TYPES)
@pytest.mark.parametrize("head_size", [16, 64, 80, 96, 112, 128, 160, 256])
def test_prompts_and_single_tokens_around_each_tile(op, dtype, head_size):
    prompts = [(0, count) for count in EDGES]
    continued = [(count, 3) for count in EDGES]
    single = [(count - 1, 1) for count in EDGES]
    page_size = 32 if head_size > 128 else 64
    for lengths in (prompts + continued, single):
        attention(op, Random(dtype), lengths, (2, 2), head_size, page_size)


@pytest.mark.gpu
@pytest.mark.parametrize("heads", [(1, 1), (7, 1), (16, 1), (34, 2), (71, 1), (12, 3)])
def test_grouped_heads(op, heads):
    attention(op, Random(torch.float16), [(200, 1), (0, 19), (61, 5), (0, 1)], heads)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "lengths",
    [[], [(16383, 1)], [(4096, 1), (0, 1), (19000, 1)], [(0, 385)], [(130, 1)] * 1000],
    ids=["empty", "full splits", "uneven", "a last atom of one token", "no splits"],
)
def test_every_way_of_launching(op, lengths):
    attention(op, Random(torch.bfloat16), lengths, (4, 4), 16, page_size=128)


@pytest.mark.gpu
@pytest.mark.parametrize("tokens_in_atom", [1, 50, 64, 1000])
def test_atoms_of_any_size(op, tokens_in_atom):
    attention(op, Random(torch.float16), [(10, 300), (5, 1)], tokens_in_atom=tokens_in_atom)


@pytest.mark.gpu
@pytest.mark.parametrize("window", [1, 17, 64, 65, 700, 5000])
@pytest.mark.parametrize(("head_size", "heads"), [(64, (2, 2)), (128, (6, 2)), (256, (2, 1))])
def test_a_sliding_window(op, window, head_size, heads):
    mixed = [(0, 300), (760, 131), (63, 2), (0, 1), (16, 1), (64, 1), (720, 1), (3000, 1)]
    for lengths in (mixed, [(0, 385)]):
        attention(op, Random(torch.float16), lengths, heads, head_size, window=window)


@pytest.mark.gpu
def test_without_a_causal_mask(op):
    attention(op, Random(torch.float16), [(0, 128), (70, 9), (300, 1)], causal=False)


@pytest.mark.gpu
def test_scores_too_large_to_exponentiate_and_unaligned_queries(op):
    attention(op, Random(torch.float16, offset=1), scale=10.0)


@pytest.mark.gpu
def test_random_batches(op):
    dice = random.Random(0)
    for _ in range(10):
        lengths = [(dice.randrange(400), dice.choice([1, dice.randint(1, 200)])) for _ in range(4)]
        cache_heads = dice.randint(1, 3)
        heads = (cache_heads * dice.randint(1, 5), cache_heads)
        attention(op, Random(dice.choice(HALF_TYPES)), lengths, heads, dice.choice([32, 128]))


def test_atoms_have_the_layout_that_deepspeed_gives_them(op):
    batch = RaggedBatch([(0, 130), (64, 1), (9, 0)], torch.device("cpu"))
    atoms = batch.atoms(op)
    assert atoms[:, 2:7].tolist() == [
        [0, 128, 2, 128, 0],
        [128, 2, 3, 130, 128],
        [130, 1, 2, 65, 64],
    ]
    assert atoms.view(torch.int64)[:, 0].tolist() == batch.tables[3][[0, 0, 1]].tolist()


def test_atoms_grow_when_there_is_no_room_for_more(op):
    size, sequences, _, page_tables = RaggedBatch([(0, 300), (7, 1)], torch.device("cpu")).tables
    atoms = torch.full((4, 8), -1, dtype=torch.int32)
    assert op.build_atoms(atoms[:3], size, sequences, page_tables, 128, 64) == 3
    assert atoms[:, 3].tolist() == [256, 44, 1, -1]
    with pytest.raises(ValueError, match="atoms has 8 elements; this batch needs 16"):
        op.build_atoms(atoms[:1], size, sequences, page_tables, 128, 64)
