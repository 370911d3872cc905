"""Has DeepSpeed's injected layers call the op directly.

Decoding is bound by Python, and a layer reaches each of its five functions through a module of its
own, which makes placeholder tensors on the way. These shortcuts make the same calls for the plain
case, and leave every other to DeepSpeed.
"""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ds_jit import _ops
from ds_jit.deepspeed import patching
from ds_jit.deepspeed.conflicts import is_within

# The releases whose layers are known to do nothing more.
_RELEASES = ("0.14", "0.21")

# It gives None for a case that it does not know. Only its substitute may change a tensor.
Shortcut = Callable[[Any, Any, tuple[Any, ...]], patching.Substitute]


def shorten_attention(module: ModuleType) -> None:
    _shorten(module.DeepSpeedSelfAttention, _attend)


def shorten_mlp(module: ModuleType) -> None:
    _shorten(module.DeepSpeedMLP, _feed_forward)


@functools.cache
def _op() -> ModuleType:
    """Layers cannot hold it themselves, because a module cannot be copied or pickled."""
    return _ops.load("transformer_inference")


def _shorten(layer_class: Any, shortcut: Shortcut) -> None:
    def note_if_plain(_: None, layer: Any, /, *args: Any, **kwargs: Any) -> None:
        config = layer.config
        layer._ds_jit_direct = (
            type(layer) is layer_class
            and layer.vector_matmul_func.inference_module is _op()
            and is_within(sys.modules["deepspeed"].__version__, *_RELEASES)
            and config.mp_size == 1
            and config.dtype.is_floating_point
            and not config.use_triton
        )

    def choose(layer: Any, /, *args: Any, **kwargs: Any) -> patching.Substitute:
        return shortcut(_op(), layer, args) if vars(layer).get("_ds_jit_direct") else None

    patching.amend(layer_class, "__init__", note_if_plain)
    patching.intercept(layer_class, "forward", choose)


def _attend(op: Any, layer: Any, arguments: tuple[Any, ...]) -> patching.Substitute:
    if len(arguments) != 11:
        return None
    x, mask, *_, gamma, beta, alibi = arguments
    config, own = layer.config, layer._parameters
    weight, bias, projection = own.get("attn_qkvw"), own.get("attn_qkvb"), own.get("attn_ow")
    is_rms = config.norm_type.name == "RMSNorm"
    if weight is None or projection is None or alibi is not None or is_rms != (bias is None):
        return None
    if mask is not None and getattr(mask, "dtype", None) != x.dtype:
        return None

    transposed, epsilon = config.transposed_mode, config.epsilon
    if not config.pre_layer_norm:
        qkv, normed = op.linear_layer_fp32(x, weight, bias, True, False, 1, transposed, 0), x
    elif is_rms:
        qkv, normed = op.rms_qkv_gemm_fp32(x, weight, None, gamma, epsilon, False, transposed)
    else:
        qkv, normed = op.qkv_gemm_fp32(
            x, weight, None, bias, gamma, beta, epsilon, True, False, transposed
        )
    settings = (
        *(qkv, mask, config.rotary_dim, config.rotate_half, config.rotate_every_two),
        *(layer.num_attention_heads_per_partition, layer.num_kv_partition),
        1 / layer.norm_factor if config.scale_attention else 1.0,
        *(config.triangular_masking, config.local_attention, config.window_size, False),
        *(config.layer_id, 0, None, config.rope_theta),
    )

    def attend() -> Any:
        context, keys, values = op.softmax_context_fp32(*settings)
        output = op.vector_matmul_fp32(context, projection, False, None, False, transposed)
        return output, keys, values, context, normed

    return attend


def _feed_forward(op: Any, layer: Any, arguments: tuple[Any, ...]) -> patching.Substitute:
    config, own = layer.config, layer._parameters
    up, down, gamma = own.get("inter_w"), own.get("output_w"), own.get("attn_nw")
    if len(arguments) != 4 or up is None or down is None or gamma is None:
        return None
    attended, residual, _, first_bias = arguments
    last_bias, is_rms = own.get("output_b"), config.norm_type.name == "RMSNorm"
    if not is_rms == (first_bias is None) == (last_bias is None):
        return None

    last = (None, None, False, config.mlp_act_func_type, config.transposed_mode)
    epsilon, pre_norm, in_turn = config.epsilon, config.pre_layer_norm, config.mlp_after_attn
    up_bias, beta = layer.inter_b, layer.attn_nb

    def feed_forward() -> Any:
        if is_rms:
            output, _ = op.rms_mlp_gemm_fp32(attended, residual, up, down, gamma, epsilon, *last)
            return op._vector_add(residual, output, 1.0)
        output, normed = op.mlp_gemm_fp32(
            *(attended, residual, first_bias, up, down, up_bias, gamma, beta),
            *(epsilon, pre_norm, in_turn, *last),
        )
        base = residual if pre_norm else normed
        return op.residual_add_bias_fp32(
            output, base, attended, first_bias, last_bias, 1, in_turn, True, pre_norm
        )

    return feed_forward
