"""All of ATen that can be given random arguments, against torch's own build of the same source."""

import pytest
from torch.utils import cpp_extension as torchs

import aten_calls
from ds_jit import cpp_extension


@pytest.mark.xdist_group("aten")
def test_over_a_thousand_overloads_agree_with_torchs_build():
    calls = aten_calls.all_calls()
    source = aten_calls.source_of(calls)
    ours = cpp_extension.load_inline("aten_calls", source)
    theirs = torchs.load_inline("aten_calls_by_torch", source)
    assert hasattr(ours, "__ds_jit_extension__")
    assert not hasattr(theirs, "__ds_jit_extension__")

    satisfied, differences = aten_calls.compare(calls, ours.call, theirs.call, seeds=12)
    assert not differences
    assert len(satisfied) > 1000
