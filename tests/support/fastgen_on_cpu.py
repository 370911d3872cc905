"""Lets DeepSpeed's second inference engine run on the CPU, with formulas in place of its ops."""

import ctypes

import torch
from deepspeed.accelerator import get_accelerator
from deepspeed.ops.op_builder import RaggedOpsBuilder
from torch.nn import functional

import ds_jit
from ds_jit import _ops
from ds_jit._check.formulas.ragged import GELU, RELU, SILU, activate, attend

UNGATED = {3: GELU, 4: RELU, 5: SILU}  # By DeepSpeed's ActivationType.


def stand_in_for_the_gpu():
    ops, arange = Ops(), torch.arange
    torch.arange = lambda *args, pin_memory=False, **kwargs: arange(*args, **kwargs)
    get_accelerator().current_device = lambda: "cpu"
    torch.cuda.get_device_capability = lambda _=None: (9, 0)
    RaggedOpsBuilder.load = lambda *_: ops  # On the CPU, all four builders are one placeholder.
    _ops.load = lambda _: ops


def pages_at(address, count):
    return list((ctypes.c_int32 * count).from_address(address))


def members(sequences):
    for first, count, seen, _ in sequences.tolist():
        yield slice(first, first + count), torch.arange(seen, seen + count)


def rotated(rows, positions, frequencies, head_size):
    heads, half = rows.unflatten(1, (-1, head_size)).float(), len(frequencies)
    angles = (positions[:, None] * frequencies)[:, None]
    x, y, rest = heads[..., :half], heads[..., half : 2 * half], heads[..., 2 * half :]
    parts = [x * angles.cos() - y * angles.sin(), y * angles.cos() + x * angles.sin(), rest]
    return torch.cat(parts, -1).flatten(1)


class Ops:
    build_atoms = staticmethod(ds_jit.load("ragged_device_ops").build_atoms)

    def create_handle(self):
        pass

    def allocate_fast_host_buffer(self, like):
        return torch.zeros_like(like)

    def allocate_view_on(self, like, buffer, offset):
        return self.allocate_view_like(like.shape, like.stride(), like, buffer, offset)

    def allocate_view_like(self, shape, strides, like, buffer, offset):
        return buffer[offset:].view(like.dtype).as_strided(shape, strides)

    def blas_linear(self, output, hidden, weights):
        output[:, : len(weights)] = hidden.float() @ weights.float().T

    def bias_activation(self, x, bias, kind):
        x.copy_(activate(x.float() + (0 if bias is None else bias), kind))

    def gated_activation(self, output, x, bias, kind):
        output.copy_(activate(x[:, ::2].float(), UNGATED[kind]) * x[:, 1::2])

    def rms_norm(self, output, x, gamma, epsilon):
        output.copy_(x.float() * (x.float().square().mean(1, True) + epsilon).rsqrt() * gamma)

    def rms_pre_norm(self, output, total, x, residual, gamma, epsilon):
        self.rms_norm(output, total.copy_(x + residual), gamma, epsilon)

    def layer_norm(self, output, x, gamma, beta, epsilon):
        output.copy_(functional.layer_norm(x.float(), gamma.shape, eps=epsilon) * gamma + beta)

    def pre_layer_norm(self, total, output, residual, x, gamma, beta, epsilon):
        self.layer_norm(output, total.copy_(x + residual), gamma, beta, epsilon)

    def ragged_embed(self, output, ids, words, places, offset, _, sequences, *__):
        for rows, positions in members(sequences):
            output[rows] = words[ids[rows]] + (0 if places is None else places[positions + offset])

    def gather_for_logits(self, output, tokens, _, sequences):
        output.copy_(tokens[[rows.stop - 1 for rows, _ in members(sequences)]])

    def linear_kv_copy(self, cache, q, k, v, _, sequences, __, page_tables):
        size = cache.shape[1]
        for (rows, positions), table in zip(members(sequences), page_tables.tolist(), strict=True):
            pages = torch.tensor(pages_at(table, int(positions[-1]) // size + 1))
            both = torch.stack([k[rows], v[rows]], 1).view(-1, *cache.shape[2:])
            cache[pages[positions // size], positions % size] = both

    def kv_trained_rotary_embeddings(self, cache, q, k, v, frequencies, *tables):
        for rows, positions in members(tables[1]):
            for each in (q, k):
                each[rows] = rotated(each[rows], positions, frequencies, cache.shape[-1])
        self.linear_kv_copy(cache, q, k, v, *tables)

    def kv_rotary_embeddings(self, cache, q, k, v, size, theta, *tables):
        frequencies = theta ** -(torch.arange(0, size, 2) / size)
        self.kv_trained_rotary_embeddings(cache, q, k, v, frequencies, *tables)

    def flash_attn_by_atoms(self, output, q, k, v, atoms, scale, causal, window=0):
        tables = atoms.view(torch.int64)[:, 0].tolist()
        for table, (first, count, pages, keys) in zip(tables, atoms[:, 2:6].tolist(), strict=True):
            rows, cached = slice(first, first + count), pages_at(table, pages)
            queries = q[rows].unflatten(1, (-1, k.shape[-1]))
            seen = (each[cached].flatten(0, 1)[:keys] for each in (k, v))
            output[rows] = attend(queries, *seen, scale, causal, window).flatten(1)

    def top_k_gating(self, counts, scores, experts, offsets, logits, _):
        scores[:], experts[:] = logits.float().softmax(1).topk(scores.shape[1])

    def moe_scatter(self, by_expert, ends, slots, tokens, counts, experts, offsets):
        slots[:] = experts.flatten().argsort().argsort().view_as(slots)
        by_expert[slots.long()] = tokens[:, None]
        ends[:] = experts.flatten().bincount(minlength=len(ends)).cumsum(0)

    def moe_gemm(self, output, by_expert, weights, biases, ends, kind):
        parts = zip(by_expert.tensor_split(ends[:-1]), weights, strict=True)
        output.copy_(torch.cat([rows.float() @ matrix.float() for rows, matrix in parts]))

    def moe_gather(self, output, by_expert, scores, slots, counts, normalizes):
        weights = scores / (scores.sum(1, True) if normalizes else 1)
        output.copy_((by_expert[slots.long()] * weights[..., None]).sum(1))
