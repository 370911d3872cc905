"""Gives each layer of the second inference engine its own window and rotary embedding."""

from typing import Any

from torch import Tensor

from ds_jit import _ops
from ds_jit.deepspeed.repairs.fastgen_settings import Layer
from ds_jit.deepspeed.repairs.rotary import Rotary


class LayerKernels:
    """Stands in for the two kernels of the one attention module that all layers share.

    That module is not told which layer calls it, but each layer has its own part of the cache.
    """

    def __init__(self, config: Any, layers: dict[int, Layer], rotary: Rotary | None) -> None:
        """`layers` are by the address of their cache. The frequencies are on the GPU."""
        self._op = _ops.load("ragged_device_ops")
        self._layers, self._rotary, self._head_size = layers, rotary, config.head_size
        heads = (config.n_heads_q, config.n_heads_kv, config.n_heads_kv)
        self._widths = [count * config.head_size for count in heads]

    def append(self, cache: Tensor, projections: Tensor, batch: Any, *_: object) -> None:
        queries, keys, values = projections.split_with_sizes(self._widths, 1)
        tables = (
            batch.batch_metadata_buffer(),
            batch.inflight_seq_descriptors(),
            batch.tokens_to_seq(),
            batch.kv_ptrs(),
        )
        rotary = self._rotary
        if rotary is None or not self._layers[cache.data_ptr()].rotates:
            self._op.linear_kv_copy(cache, queries, keys, values, *tables)
            return
        if rotary.scale != 1:  # The scores are the same if the queries take the keys' share too.
            heads = queries.view(len(queries), -1, self._head_size)
            heads[..., : 2 * len(rotary.frequencies)] *= rotary.scale**2
        self._op.kv_trained_rotary_embeddings(
            cache, queries, keys, values, rotary.frequencies, *tables
        )

    def attend(
        self, out: Tensor, q: Tensor, k: Tensor, v: Tensor, atoms: Tensor, softmax_scale: float
    ) -> Tensor:
        window = self._layers[k.data_ptr()].window
        self._op.flash_attn_by_atoms(out, q, k, v, atoms, softmax_scale, True, window)
        return out
