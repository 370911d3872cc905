"""transformer and stochastic_transformer on a GPU, through DeepSpeedTransformerLayer."""

import sys

import pytest
import torch

from ds_jit._check.formulas.from_sources import bert_layer
from source_ops import hide_toolchain_from_the_hook, load_or_skip, relative_error
from support import PROGRAMS, printed_json, run, without_toolchain

pytestmark = [pytest.mark.gpu, pytest.mark.xdist_group("transformer_layer")]

BATCH, WIDTH, HEADS = 2, 256, 4
# DeepSpeed lets cuBLAS round float32 inputs to ten bits.
LIMITS = {torch.float32: 5e-3, torch.float16: 1e-2}


@pytest.fixture
def new_layer(monkeypatch):
    hide_toolchain_from_the_hook(monkeypatch)
    from deepspeed.ops.transformer import transformer as module

    def new_layer(dtype, dropout=0.0, **options):
        name = "stochastic_transformer" if options.get("stochastic_mode") else "transformer"
        op = load_or_skip(name)
        sizes = (BATCH, WIDTH, 2 * WIDTH, HEADS)
        config = module.DeepSpeedTransformerConfig(
            *sizes, dropout, dropout, 1, WIDTH**-0.5, seed=1, fp16=dtype == torch.half, **options
        )
        layer = module.DeepSpeedTransformerLayer(config).to("cuda", dtype)
        assert getattr(module, f"{name}_cuda_module") is op
        with torch.no_grad():
            for parameter in layer.parameters():
                if parameter.dim() == 1:
                    parameter.add_(torch.randn_like(parameter) / 8)
        return layer

    return new_layer


def inputs(tokens, dtype):
    x = torch.randn(BATCH, tokens, WIDTH, device="cuda", dtype=dtype, requires_grad=True)
    mask = torch.zeros(BATCH, 1, 1, tokens, device="cuda", dtype=dtype)
    mask[1, ..., tokens // 2 :] = -10000
    return x, mask


def assert_is_a_bert_layer(layer, tokens, dtype):
    x, mask = inputs(tokens, dtype)
    leaves = {"input": x, **dict(layer.named_parameters())}
    exact = [each.detach().double().requires_grad_() for each in leaves.values()]
    norm_first = layer.config.pre_layer_norm
    expected = bert_layer(exact[0], mask.double(), exact[1:], HEADS, 1e-12, norm_first=norm_first)
    y = layer(x, mask)
    errors = {"output": relative_error(y, expected)}
    grad_y = torch.randn_like(y)
    expected.backward(grad_y.double())
    y.backward(grad_y)
    for (name, leaf), reference in zip(leaves.items(), exact, strict=True):
        errors[name] = relative_error(leaf.grad, reference.grad)
    assert not {name: error for name, error in errors.items() if not error < LIMITS[dtype]}


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("pre_layer_norm", [True, False])
@pytest.mark.parametrize("tokens", [32, 53])
def test_the_output_and_every_gradient(new_layer, dtype, pre_layer_norm, tokens):
    assert_is_a_bert_layer(new_layer(dtype, pre_layer_norm=pre_layer_norm), tokens, dtype)


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("pre_layer_norm", [True, False])
@pytest.mark.parametrize(
    "option",
    ["normalize_invertible", "gelu_checkpoint", "attn_dropout_checkpoint", "stochastic_mode"],
)
def test_options_leave_the_results_alone(new_layer, dtype, pre_layer_norm, option):
    layer = new_layer(dtype, pre_layer_norm=pre_layer_norm, **{option: True})
    if (option, pre_layer_norm, dtype) == ("normalize_invertible", False, torch.half):
        with pytest.raises(ValueError, match="computes no gradients for the norms"):
            layer(*inputs(32, dtype))
    else:
        assert_is_a_bert_layer(layer, 32, dtype)


def test_an_input_of_another_dtype_is_refused(new_layer):
    with pytest.raises(TypeError, match=r"configured for torch\.float16"):
        new_layer(torch.half)(*inputs(32, torch.float32))


@pytest.mark.parametrize("dtype", LIMITS)
def test_dropout_drops_its_share_in_both_directions_and_only_in_training(new_layer, dtype):
    layer, (x, mask) = new_layer(dtype, dropout=0.25), inputs(32, dtype)
    with torch.no_grad():  # The layer is then x + dropout(1).
        for parameter in (layer.attn_ow, layer.attn_ob, layer.output_w):
            parameter.zero_()
        layer.output_b.fill_(1)
    y = layer(x, mask)
    added = (y - x).detach()
    is_kept = added > 0.5
    assert is_kept.float().mean().item() == pytest.approx(0.75, abs=0.02)
    assert relative_error(added, is_kept.double() / 0.75) < 2e-3
    y.backward(torch.ones_like(y))
    assert relative_error(layer.output_b.grad, is_kept.double().sum((0, 1)) / 0.75) < 2e-3
    assert not torch.equal(layer(x, mask), y)
    assert relative_error(layer.eval()(x, mask), x.double() + 1) < 1e-3


@pytest.mark.linux
def test_it_trains_like_a_plain_bert_layer_with_no_toolchain():
    sandbox = [*without_toolchain(), "--keep-wheels-headers"]  # Those of ds-jit[headers].
    load_or_skip("transformer")
    trained = printed_json(run(*sandbox, sys.executable, PROGRAMS / "bert_layer.py"))
    assert trained["losses"] == pytest.approx(trained["expected"], rel=1e-2)
    assert trained["losses"][-1] < 0.8 * trained["losses"][0]
    assert trained["is_ours"]
