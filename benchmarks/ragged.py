"""The kernels of the second inference engine, beside a copy, torch's flash attention and cuBLAS.

The shapes are those of Mixtral 8x7B, in bfloat16. Each figure is a median, and each kernel runs
as a CUDA graph of several launches, so that the host's time is left out.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import ds_jit
from ds_jit._check.cases.grouped_product import random_weights
from ds_jit._check.cases.ragged_batch import RaggedBatch
from ds_jit._check.formulas.ragged import IDENTITY
from results import OURS, record, shown
from timing import Step, median_times, repeat

REPEATS = 10
CHANNELS, HIDDEN, EXPERTS, TOP_K = 4096, 14336, 8, 2
QUERY_HEADS, CACHE_HEADS, PAGE = 32, 8, 64

GPU = torch.device("cuda")
random = partial(torch.randn, dtype=torch.bfloat16, device=GPU)
op, products = ds_jit.load("ragged_device_ops"), ds_jit.load("cutlass_ops")


def as_graph(step: Step) -> Step:
    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        repeat(REPEATS, step)
    return graph.replay


def gpu_times(steps: dict[str, Step]) -> dict[str, float]:
    times = median_times({who: as_graph(step) for who, step in steps.items()})
    return {who: seconds / REPEATS for who, seconds in times.items()}


def attention_step(batch: RaggedBatch, head_size: int, cache_heads: int) -> Step:
    cache = random(batch.pages, PAGE, 2, cache_heads, head_size)
    output, queries = random(2, batch.tokens, QUERY_HEADS * head_size)
    arguments = (output, queries, *cache.unbind(2), batch.atoms(op), head_size**-0.5, True)
    return partial(op.flash_attn_by_atoms, *arguments)


def decoding() -> None:
    contexts = {
        "1 x 32,768": [32768],
        "16 x 4,096": [4096] * 16,
        "256 x 1,024": [1024] * 256,
        "64 of 64 to 8,002": [64 + 2 * number**2 for number in range(64)],
    }
    for head_size, cache_heads in [(128, CACHE_HEADS), (128, QUERY_HEADS), (64, CACHE_HEADS)]:
        for name, lengths in contexts.items():
            batch = RaggedBatch([(length - 1, 1) for length in lengths], GPU, PAGE)
            size = sum(lengths) * 2 * cache_heads * head_size * 2
            # Even a kernel that only reads takes some microseconds to start and to end.
            numbers = torch.ones(size // 4, device=GPU)
            times = gpu_times(
                {OURS: attention_step(batch, head_size, cache_heads), "sum": numbers.sum}
            )
            notes = {"torch's sum of as many bytes": shown(times.pop("sum"))}
            title = f"{name}, {cache_heads} cached heads of {head_size}"
            record("Paged decoding", title, times, moved={"cuda": size}, notes=notes)


def prompts() -> None:
    flash = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=True)
    for head_size in (64, 128):
        for count, length in [(1, 768), (8, 1024), (1, 8192)]:
            batch = RaggedBatch([(0, length)] * count, GPU, PAGE)
            queries = random(count, length, QUERY_HEADS, head_size).transpose(1, 2)
            keys, values = random(2, count, length, CACHE_HEADS, head_size).transpose(2, 3)
            steps: dict[str, Step] = {
                OURS: attention_step(batch, head_size, CACHE_HEADS),
                "torch's flash attention": partial(flash, queries, keys, values, enable_gqa=True),
            }
            with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
                title = f"{count} x {length:,}, heads of {head_size}"
                record("Paged prompts", title, gpu_times(steps))


def grouped_products() -> None:
    for depth, columns in [(CHANNELS, 2 * HIDDEN), (HIDDEN, CHANNELS)]:
        weights = random(EXPERTS, depth, columns)
        for rows in (1, 16, 192, 1024):
            x, output = random(EXPERTS, rows, depth), random(EXPERTS, rows, columns)
            ends = rows * torch.arange(1, EXPERTS + 1, device=GPU)
            flat = (output.flatten(0, 1), x.flatten(0, 1))
            steps: dict[str, Step] = {
                OURS: partial(products.moe_gemm, *flat, weights, None, ends, IDENTITY),
                "cuBLAS": partial(torch.bmm, x, weights, out=output),
            }
            title = f"{EXPERTS} experts, each {rows:,} x {depth:,} x {columns:,}"
            record("FastGen's products", title, gpu_times(steps))


def integer_products() -> None:
    for bits in (8, 4):
        weights, scales, values = random_weights(random, bits, CHANNELS, 2 * HIDDEN)
        for rows in (1, 16, 2048):
            x, output = random(rows, CHANNELS), random(rows, 2 * HIDDEN)
            steps: dict[str, Step] = {
                OURS: partial(
                    products.mixed_gemm, output, x, weights, scales, None, bits, IDENTITY
                ),
                "cuBLAS": partial(torch.mm, x, values.bfloat16(), out=output),
            }
            title = f"{bits}-bit weights, {rows:,} x {CHANNELS:,} x {2 * HIDDEN:,}"
            record("FastGen's products", title, gpu_times(steps))


def moving_rows() -> None:
    def measure(title: str, size: int, step: Step) -> None:
        record("Moving rows", title, gpu_times({OURS: step}), moved={"cuda": size})

    tokens = 32768  # Far more than the GPU's cache holds.
    batch = RaggedBatch([(100, 128)] * (tokens // 128), GPU, PAGE)
    x, output = random(2, tokens, CHANNELS)
    ids = torch.randperm(tokens, device=GPU)
    embed = partial(op.ragged_embed, output, ids, x, None, 0, *batch.tables)
    measure("Embedding", 2 * x.nbytes, embed)

    projected = random(tokens, (QUERY_HEADS + 2 * CACHE_HEADS) * 128)
    parts = projected.split_with_sizes([QUERY_HEADS * 128, *[CACHE_HEADS * 128] * 2], dim=1)
    cache = random(batch.pages, PAGE, 2, CACHE_HEADS, 128)
    rotate = partial(op.kv_rotary_embeddings, cache, *parts, 128, 1e6, *batch.tables)
    measure("Rotating and appending", 2 * projected.nbytes, rotate)

    counts, ends = x.new_zeros(EXPERTS).int(), x.new_zeros(EXPERTS).long()
    scores, by_expert = x.new_zeros(tokens, TOP_K).float(), random(tokens * TOP_K, CHANNELS)
    chosen, offsets, slots = (scores.int() for _ in range(3))
    op.top_k_gating(counts, scores, chosen, offsets, random(tokens, EXPERTS), batch.tables[0])
    scatter = partial(op.moe_scatter, by_expert, ends, slots, x, counts, chosen, offsets)
    measure("Scattering", x.nbytes + by_expert.nbytes, scatter)
    gather = partial(op.moe_gather, output, by_expert, scores, slots, counts, True)
    measure("Gathering", x.nbytes + by_expert.nbytes, gather)


PARTS: dict[str, Callable[[], None]] = {
    part.__name__: part
    for part in (decoding, prompts, grouped_products, integer_products, moving_rows)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    for chosen_part in parser.parse_args().only:
        PARTS[chosen_part]()
