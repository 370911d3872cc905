"""torch.compile gives eager torch's results on the CPU, with kernels that ds_jit builds."""

import pytest

from inductor_runs import compare_graphs
from support import warnings_in

GRAPHS = [
    "training convolution transformer",
    "functions other_types scatter_and_loss random without_vectors sizes_and_errors",
    "--own-sleef functions",
]


@pytest.mark.parametrize("graphs", GRAPHS)
def test_results_are_those_of_eager_torch(graphs, tmp_path):
    built, finished = compare_graphs(tmp_path, *graphs.split())
    assert built
    assert not warnings_in(finished)
