import pytest
import torch


@pytest.fixture
def reasons(device):
    """Why each call of an injected model was left to its own code."""
    from tiny_models import fallbacks, kernels_for  # transformers cannot be imported under Wine.

    with torch.no_grad(), kernels_for(device), fallbacks() as listed:
        yield listed


@pytest.fixture
def tokens(device):
    return torch.randint(1, 150, (2, 6), device=device)
