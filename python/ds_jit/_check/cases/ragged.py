"""The cases of ragged_device_ops. The tests run the same functions with more sizes."""

from dataclasses import replace

import torch

from ds_jit._check.case import (
    FLOAT_TYPES,
    HALF_TYPES,
    Case,
    Cases,
    Op,
    Random,
    random_case,
    unaligned_case,
)
from ds_jit._check.cases.ragged_batch import Lengths, RaggedBatch
from ds_jit._check.comparison import assert_equal, assert_near
from ds_jit._check.formulas.inference import rotate
from ds_jit._check.formulas.ragged import attend

_MIXED = ((0, 70), (300, 1), (5, 1), (60, 9))


def embed(
    op: Op,
    random: Random,
    lengths: Lengths = _MIXED,
    channels: int = 264,
    id_type: torch.dtype = torch.int64,
    has_positions: bool = True,
) -> None:
    words, offset = random(50, channels), 2
    positions = random(max(map(sum, lengths), default=0) + offset, channels)
    batch = RaggedBatch(lengths, words.device, padding=3)
    ids = torch.randint(len(words), [batch.rows], dtype=id_type, device=words.device)
    output = random(batch.rows, channels)
    expected = output.double()
    for rows, cached, places in batch:
        expected[rows] = words[ids[rows]]
        if has_positions:
            expected[rows] += positions[cached + offset : len(places) + offset]
    op.ragged_embed(output, ids, words, positions if has_positions else None, offset, *batch.tables)
    assert_near(output, expected, 0.5)


def gather_last_tokens(
    op: Op, random: Random, lengths: Lengths = _MIXED, channels: int = 264
) -> None:
    output = random(len(lengths) + 2, channels)
    batch = RaggedBatch(lengths, output.device)
    tokens, expected = random(batch.rows, channels), output.clone()
    for number, member in enumerate(batch):
        expected[number] = tokens[member.rows][-1]
    op.gather_for_logits(output, tokens, *batch.tables[:2])
    assert_equal(output, expected)


def append(
    op: Op,
    random: Random,
    lengths: Lengths = _MIXED,
    heads: tuple[int, int] = (6, 2),
    head_size: int = 80,
    rotated: int = 32,
    frequency_type: torch.dtype | None = None,
) -> None:
    """With a `frequency_type`, the op is given the frequencies instead of their base."""
    (query_heads, cache_heads), device = heads, random(0).device
    batch = RaggedBatch(lengths, device, page_size=8, padding=3)
    cache = random(batch.pages, batch.page_size, 2, cache_heads, head_size)
    projected = random(batch.rows, query_heads + 2 * cache_heads, head_size)
    sizes = [query_heads, cache_heads, cache_heads]
    theta = 2.0 ** (rotated / 2) if frequency_type else 500.0  # Any dtype holds powers of two.

    expected, expected_cache = projected.double(), cache.double().flatten(0, 1)
    for rows, cached, places in batch:
        queries, keys, values = expected[rows].split_with_sizes(sizes, 1)
        both = torch.cat([queries, keys], 1).transpose(0, 1)
        both = rotate(both, rotated, True, theta, cached).transpose(0, 1)
        queries.copy_(both[:, :query_heads])
        expected_cache[places[cached:]] = torch.stack([both[:, query_heads:], values], 1)

    arguments = [cache, *(part.flatten(1) for part in projected.split_with_sizes(sizes, 1))]
    if frequency_type:
        frequencies = (0.5 ** torch.arange(rotated // 2, device=device)).to(frequency_type)
        op.kv_trained_rotary_embeddings(*arguments, frequencies, *batch.tables)
    elif rotated:
        op.kv_rotary_embeddings(*arguments, rotated, theta, *batch.tables)
    else:
        op.linear_kv_copy(*arguments, *batch.tables)
    assert_near(cache.flatten(0, 1), expected_cache)
    assert_near(projected, expected)


def attention(
    op: Op,
    random: Random,
    lengths: Lengths = _MIXED,
    heads: tuple[int, int] = (4, 2),
    head_size: int = 64,
    page_size: int = 64,
    tokens_in_atom: int = 128,
    scale: float = 0.2,
    causal: bool = True,
    window: int = 0,
) -> None:
    """Without `causal`, no sequence may have more than one atom."""
    (query_heads, cache_heads), device = heads, random(0).device
    batch = RaggedBatch(lengths, device, page_size, padding=2)
    queries = random(batch.rows, query_heads + 1, head_size)[:, :-1]
    output = random(batch.rows, query_heads, head_size)
    # What no sequence has written may be anything.
    shape = (batch.pages, page_size, 2, cache_heads, head_size)
    cache = torch.full(shape, torch.nan, dtype=output.dtype, device=device)

    expected = output.double()
    for rows, _, places in batch:
        cache.flatten(0, 1)[places] = cached = random(len(places), *shape[2:])
        expected[rows] = attend(queries[rows], cached[:, 0], cached[:, 1], scale, causal, window)
    atoms = batch.atoms(op, tokens_in_atom)
    op.flash_attn_by_atoms(
        output.flatten(1), queries.flatten(1), *cache.unbind(2), atoms, scale, causal, window
    )
    for member in batch:  # Each has typical values of its own size.
        assert_near(output[member.rows], expected[member.rows], 2)
    assert_equal(output[batch.tokens :].double(), expected[batch.tokens :])


def choose_experts(
    op: Op, random: Random, tokens: int = 37, experts: int = 60, top_k: int = 4
) -> None:
    logits = random(tokens + 2, experts)
    logits[::3] = logits[::3].round()  # Ties go to the first expert.
    batch = RaggedBatch([(0, tokens)], logits.device)
    counts = logits.new_zeros(experts, dtype=torch.int32)
    scores = logits.new_zeros(len(logits), top_k, dtype=torch.float32)
    chosen, offsets = (torch.zeros_like(scores, dtype=torch.int32) for _ in range(2))
    op.top_k_gating(counts, scores, chosen, offsets, logits, batch.tables[0])

    best = logits[:tokens].sort(descending=True, stable=True).indices[:, :top_k]
    assert_equal(chosen[:tokens], best.int())
    assert_near(scores[:tokens], logits[:tokens].double().softmax(1).gather(1, best))
    assert_equal(counts, best.flatten().bincount(minlength=experts).int())
    # The offsets may come in any order, as long as they give each choice a slot of its own.
    slots = (counts.cumsum(0) - counts)[best] + offsets[:tokens]
    assert_equal(slots.flatten().sort().values, torch.arange(slots.numel(), device=slots.device))
    for table in (chosen, offsets):
        assert_equal(table[tokens:], torch.full_like(table[tokens:], -1))


def scatter_and_gather(
    op: Op,
    random: Random,
    tokens: int = 37,
    experts: int = 60,
    top_k: int = 4,
    channels: int = 264,
    normalizes: bool = True,
) -> None:
    x = random(tokens + 2, channels)
    chosen = torch.rand(tokens, experts, device=x.device).argsort()[:, :top_k]
    counts = chosen.flatten().bincount(minlength=experts)
    expected_slots = chosen.flatten().argsort().argsort().view_as(chosen)
    offsets = expected_slots - (counts.cumsum(0) - counts)[chosen]

    def padded(table: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.pad(table, (0, 0, 0, 2), value=-1).int()

    by_expert = random(len(x) * top_k, channels)
    expected = by_expert.clone()
    expected[expected_slots] = x[:tokens, None]
    ends, slots = torch.full_like(counts, -1), torch.zeros_like(padded(chosen))
    op.moe_scatter(by_expert, ends, slots, x, counts.int(), padded(chosen), padded(offsets))
    assert_equal(by_expert, expected)
    assert_equal(slots, padded(expected_slots))
    assert_equal(ends, counts.cumsum(0))

    results, scores = random(*by_expert.shape), torch.rand(slots.shape, device=x.device)
    weights = scores.double() / (scores.double().sum(1, keepdim=True) if normalizes else 1)
    expected = x.double()
    expected[:tokens] = (results[expected_slots] * weights[:tokens, :, None]).sum(1)
    op.moe_gather(x, results, scores, slots, counts := counts.int(), normalizes)
    assert_near(x, expected)
    assert_equal(counts, torch.zeros_like(counts))


def _cases(device: str) -> list[Case]:
    cases = [unaligned_case(gather_last_tokens, device)]
    for dtype in FLOAT_TYPES:
        cases += [random_case(function, device, dtype) for function in (embed, choose_experts)]
    for dtype in HALF_TYPES:
        cases += [random_case(function, device, dtype) for function in (append, scatter_and_gather)]
        cases += [
            random_case(attention, device, dtype, head_size=size, window=window)
            for size in (64, 80, 128, 256)
            for window in (0, 40)
        ]
    return [replace(case, least_architecture=80) for case in cases]


CASES: dict[str, Cases] = {"ragged_device_ops": _cases}
