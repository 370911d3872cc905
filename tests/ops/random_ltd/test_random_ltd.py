"""The random_ltd op, against torch's sort, gather and scatter."""

import itertools

import pytest
import torch

import ds_jit
from gpu_data import Random
from support import python

pytestmark = pytest.mark.gpu


@pytest.fixture
def op():
    return ds_jit.load("random_ltd")


def choose(*shape, of):
    return torch.rand(*shape[:-1], of, device="cuda").argsort()[..., : shape[-1]].int().contiguous()


@pytest.mark.parametrize(
    ("kept", "tokens"), [(0, 4), (1, 1), (255, 257), (256, 256), (9000, 70001)]
)
def test_sorting(op, kept, tokens):
    for indices in (choose(2, 3, kept, of=tokens), choose(2, 3, kept, of=tokens) // 3):
        expected = indices.sort().values
        assert op.token_sort_(indices, tokens) is indices
        assert torch.equal(indices, expected)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("batch_first", [True, False])
def test_gather_and_scatter(op, dtype, batch_first):
    def laid_out(tensor):
        return tensor if batch_first else tensor.transpose(0, 1)

    for channels, kept, offset in itertools.product([0, 1, 7, 8, 12, 1032], [0, 1, 20], [0, 1]):
        random, indices = Random(dtype, offset), choose(3, kept, of=33)
        x, new = random(3, 33, channels), random(3, kept, channels)
        spread = indices.long()[..., None].expand_as(new)
        gathered = op.token_gather(laid_out(x), indices, batch_first)
        assert torch.equal(gathered, laid_out(x.gather(1, spread)))
        expected = x.scatter(1, spread, new)
        op.token_scatter_(laid_out(x), laid_out(new), indices, batch_first)
        assert torch.equal(x, expected)


def test_masks(op):
    masks, indices = Random(torch.float16)(3, 1, 33, 33), choose(2, 3, 20, of=33)
    expected = [[m[:, i][:, :, i] for m, i in zip(masks, layer, strict=True)] for layer in indices]
    expected = torch.stack([torch.stack(layer) for layer in expected])
    assert torch.equal(op.mask_gather_bert(masks, indices), expected)
    assert torch.equal(op.mask_gather_gpt(masks, 20), masks[..., :20, :20])


def test_deepspeed_s_autograd_functions_match_torch_forward_and_backward():
    python("""
        import ds_jit, torch
        from deepspeed.ops.random_ltd.dropping_utils import *

        indices = gpt_sample_tokens(20, 33, 3, device="cuda")[0][0]
        assert (indices.diff() > 0).all()
        x = torch.randn(3, 33, 72, device="cuda", requires_grad=True)
        spread = indices.long()[..., None].expand(3, 20, 72)
        whole, kept = GatherTokens.apply(x, indices, True)
        ours = ScatterTokens.apply(whole, kept.sin(), indices, True)
        expected = x.scatter(1, spread, x.gather(1, spread).sin())
        assert torch.equal(ours, expected)
        for gradient in (torch.randn_like(x), x.new_ones(()).expand_as(x)):
            wanted = torch.autograd.grad(expected, x, gradient, retain_graph=True)
            torch.testing.assert_close(torch.autograd.grad(ours, x, gradient, True), wanted)
    """)


def test_bad_indices_are_named(op):
    x = Random(torch.float16)(2, 9, 8)
    with pytest.raises(TypeError, match="sorted_indices is int64; convert it to int32"):
        op.token_gather(x, choose(2, 4, of=9).long(), True)
    with pytest.raises(ValueError, match=r"give it as \[2, kept\]"):
        op.token_gather(x, choose(3, 4, of=9), True)
    beyond = """
        import ds_jit, torch
        x = torch.ones(1, 2, 8, device="cuda")
        ds_jit.load("random_ltd").token_gather(x, x[:, :, 0].int() + 1, True).cpu()
    """
    assert "give token indices below the sequence length" in python(beyond, status=1).stderr
