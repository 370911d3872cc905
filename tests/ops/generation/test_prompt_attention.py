import pytest
import torch

from ds_jit._check.comparison import assert_within
from ds_jit._check.formulas import generation as formulas
from ds_jit._generation import attention
from ds_jit._generation.attention import PromptAttention


@pytest.mark.parametrize(("tokens", "slots"), [(1, 1), (1, 17), (5, 5), (5, 16), (16, 16)])
@pytest.mark.parametrize("padding", [None, 0, 3])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("block", [1, 3, 4, 15, 16])
def test_it_agrees_with_the_formula_where_a_query_sees_a_key(
    tokens, slots, padding, dtype, block, device, monkeypatch
):
    monkeypatch.setattr(attention, "_MOST_BIASES", 0)
    monkeypatch.setattr(attention, "_LEAST_QUERIES", block)
    queries = torch.randn(2, 6, tokens, 8, dtype=dtype, device=device)
    keys, values = torch.randn(2, 2, 2, slots, 8, dtype=dtype, device=device)
    mask = None
    if padding is not None:  # It also covers two tokens that a sliding window has dropped.
        mask = (torch.arange(-2, slots) >= torch.tensor([[-2], [padding]])).to(device)
    settings = [(0.3, 0), (0.5, 4), (0.1, 0), (0.3, 16)]
    attend = PromptAttention(settings, mask)
    for layer, (scale, window) in enumerate(settings):
        actual = attend(layer, queries, keys, values)
        exact = (each.double() for each in (queries, keys, values))
        expected = formulas.attention(*exact, mask, scale, window)
        assert actual.isfinite().all()
        assert_within(
            actual.where(expected != 0, 0), expected, atol=1e-5 if dtype == torch.float32 else 5e-3
        )


@pytest.mark.gpu
def test_cudnn_is_never_asked_to_plan():
    parts = torch.randn(3, 2, 4, 200, 64, dtype=torch.float16, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for mask in (None, torch.rand(2, 200, device="cuda") > 0.2):
            PromptAttention([(0.1, 0)], mask)(0, *parts)
    names = " ".join(event.name for event in profile.events())
    assert "attention" in names
    assert "cudnn" not in names
