import pytest
import torch

from ds_jit._generation.attention import PromptAttention
from ds_jit._references.comparison import assert_within
from ds_jit._references.formulas import generation as formulas


@pytest.mark.parametrize(("tokens", "slots"), [(1, 1), (1, 17), (5, 5), (5, 16), (16, 16)])
@pytest.mark.parametrize("padding", [None, 0, 3])
def test_it_agrees_with_the_formula_wherever_a_query_sees_a_key(tokens, slots, padding, device):
    queries = torch.randn(2, 6, tokens, 8, device=device)
    keys, values = torch.randn(2, 2, 2, slots, 8, device=device)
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
        assert_within(actual.where(expected != 0, 0), expected, atol=1e-5)
