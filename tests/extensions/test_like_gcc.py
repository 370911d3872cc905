"""Seeded numbers and unspecified orders are those of torch's build with g++, the oracle."""

import itertools
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from torch.utils import cpp_extension as torchs

from ds_jit import CompileError, cpp_extension

SOURCE = str(Path(__file__).with_name("sources") / "unspecified.cpp")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("like_gcc"),
    pytest.mark.skipif(os.name == "nt" or not shutil.which("g++"), reason="needs g++ on Linux"),
]


@pytest.fixture(scope="module")
def ours():
    return cpp_extension.load("unspecified", [SOURCE])


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DS_JIT_EXTENSIONS", "never")
        folder = str(tmp_path_factory.mktemp("like_gcc"))
        module = torchs.load("unspecified_by_gcc", [SOURCE], build_directory=folder)
    assert module.__file__.startswith(folder)
    return module


@pytest.mark.parametrize("engine", ["mt19937", "mt19937_64", "ranlux24", "default_random_engine"])
def test_a_seed_draws_the_same_numbers(ours, theirs, engine):
    for seed in (0, 1, 2**32 - 1):
        actual, expected = getattr(ours, engine)(seed), getattr(theirs, engine)(seed)
        for name, numbers in expected.items():
            # The two C libraries may round a logarithm or a tangent differently.
            error = 0 if name in ("uniform_int", "shuffle", "sample") else 1e-6
            np.testing.assert_allclose(actual[name], numbers, rtol=error, err_msg=name)


@pytest.mark.parametrize("count", [*range(20), 32, 33, 100, 1001])
def test_ties_fall_in_the_same_order(ours, theirs, count):
    generator = random.Random(count)
    for kinds in (1, 2, 3, 10, count + 1):
        keys = [generator.randrange(kinds) for _ in range(count)]
        for each in (keys, sorted(keys), sorted(keys, reverse=True)):
            nth = generator.randint(min(1, count), count)
            assert ours.ordered(each, nth) == theirs.ordered(each, nth)


@pytest.mark.parametrize("selects", [False, True])
def test_ties_fall_in_the_same_order_when_partitioning_fails(ours, theirs, selects):
    keys = [min(key, 150 + key % 7) for key in theirs.worst_keys(1000, selects)]
    assert ours.ordered(keys, 500) == theirs.ordered(keys, 500)


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize("count", [0, 1, 2, 12, 13, 14, 30, 1000, 6000])
def test_a_loop_meets_unordered_elements_in_the_same_order(ours, theirs, kind, count):
    generator = random.Random(count)
    for spread, reserved, load in itertools.product(
        (count // 3, count, 10**12), (0, 1, 100), (1, 0.3, 2.5)
    ):
        keys = [kind(generator.randint(-spread, spread)) for _ in range(count)]
        actual, expected = (
            getattr(each, f"met_{kind.__name__}")(keys, reserved, load) for each in (ours, theirs)
        )
        assert actual == expected, (spread, reserved, load)


def test_keys_that_equal_nothing_are_kept(ours, theirs):
    for keys in ([1.0, float("nan")] * 40, [float("nan"), 1.0] * 40):
        assert repr(ours.met_float(keys, 0, 1)) == repr(theirs.met_float(keys, 0, 1))


def test_arguments_are_evaluated_in_the_same_order(ours, theirs):
    assert ours.evaluated() == theirs.evaluated()


def test_arguments_whose_order_of_evaluation_shows_are_refused():
    source = "int f(int a, int b) { return a - b; }\nint g(int i) { return f(i++, i++); }"
    with pytest.raises(CompileError, match=r"(?s)unsequenced.*a statement of its own"):
        cpp_extension.load_inline("unsequenced", source, functions=["g"])
