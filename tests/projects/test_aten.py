"""All of ATen that can be given random arguments, against torch's own build of the same source."""

import os

import pytest
from torch.utils import cpp_extension as torchs

import aten_calls
from ds_jit import cpp_extension


def oracle_for(calls):
    if os.name == "nt":  # There is no compiler under Wine.
        return lambda number, arguments: calls[number].through_torch_ops(arguments)
    theirs = torchs.load_inline("aten_calls_by_torch", aten_calls.source_of(calls))
    assert not hasattr(theirs, "__ds_jit_extension__")
    return theirs.call


@pytest.mark.xdist_group("aten")
def test_over_a_thousand_overloads_agree_with_torchs_build():
    calls, declared = aten_calls.all_calls(), aten_calls.declared_overloads()
    removed = {call.name for call in calls} - declared
    assert len(removed) < 20, removed
    calls = [call for call in calls if call.name in declared]
    ours = cpp_extension.load_inline("aten_calls", aten_calls.source_of(calls))
    assert hasattr(ours, "__ds_jit_extension__")

    satisfied, differences = aten_calls.compare(calls, ours.call, oracle_for(calls), seeds=12)
    assert not differences, "\n".join(differences)
    assert len(satisfied) > 1000
