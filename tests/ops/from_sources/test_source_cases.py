"""What `ds-jit check` does with the ops that run from DeepSpeed's sources, on a GPU."""

import pytest
import torch

from ds_jit._check.cases.from_sources import CASES
from source_ops import load_or_skip

pytestmark = pytest.mark.gpu

EVERY_CASE = [
    pytest.param(name, case, id=f"{name}: {case.name}", marks=pytest.mark.xdist_group(name))
    for name, cases in CASES.items()
    for case in cases("cuda")
]


class Reversing:
    """Whatever a function of this op writes or returns comes out reversed."""

    def __init__(self, op):
        self.op = op

    def __getattr__(self, name):
        def call(*arguments, **options):
            before = [(each, each.clone()) for each in arguments if torch.is_tensor(each)]
            result = getattr(self.op, name)(*arguments, **options)
            written = [each for each, old in before if not torch.equal(each, old)]
            returned = result if isinstance(result, list) else [result]
            for tensor in filter(torch.is_tensor, written + returned):
                tensor.detach().copy_(tensor.detach().flip(-1))
            return result

        return call


def op_for(name, case):
    major, minor = torch.cuda.get_device_capability()
    if 10 * major + minor < case.least_architecture:
        pytest.skip("needs a newer GPU")
    return load_or_skip(name)


@pytest.mark.parametrize(("name", "case"), EVERY_CASE)
def test_it_passes(name, case):
    case.run(op_for(name, case))


@pytest.mark.parametrize(("name", "case"), [c for c in EVERY_CASE if c.values[0] != "ragged_ops"])
def test_it_fails_on_a_wrong_result(name, case):
    with pytest.raises(AssertionError, match="Mismatched elements"):
        case.run(Reversing(op_for(name, case)))
