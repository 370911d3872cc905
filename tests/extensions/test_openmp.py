"""OpenMP and at::parallel_for. `make test-apps` also runs this with EXTENSION_BUILDER=torch."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.utils import cpp_extension as torchs

from ds_jit import cpp_extension

SOURCE = str(Path(__file__).with_name("sources") / "openmp.cpp")
BUILDER = torchs if os.environ.get("EXTENSION_BUILDER") == "torch" else cpp_extension

pytestmark = pytest.mark.xdist_group("openmp")


@pytest.fixture(scope="module")
def m():
    return BUILDER.load("openmp", [SOURCE], extra_cflags=["-fopenmp"])


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_static_loops_are_divided_as_by_gcc(m):
    assert m.static_owners(10, 4, 0) == [0, 0, 0, 1, 1, 1, 2, 2, 3, 3]
    assert m.static_owners(2, 4, 0) == [0, 1]
    assert m.static_owners(9, 3, 2) == [0, 0, 1, 1, 2, 2, 0, 0, 1]
    assert m.static_owners(3, 3, 2**30) == [0, 0, 0]
    assert m.static_owners(0, 3, 0) == []


@pytest.mark.parametrize("count", [0, 1, 2, 1000])
def test_other_schedules_run_each_iteration_once(m, count):
    assert m.visits(count) == [40] * count
    assert m.in_order(count) == [index for index in range(count) if index % 3]


def test_reductions_locks_and_copies(m):
    assert m.clauses(5000) == [sum(range(5000)), 2500, 76, 4999, 5000, 5000, 5000, 5000, 60, 111]


def test_only_one_of_two_nested_regions_has_threads(m):
    assert m.nesting(True) == [2, 1, 3, 1]
    assert m.nesting(False) == [2, 1, 1, 2]


def test_a_region_gets_its_variables_on_an_aligned_stack(m):
    assert m.misalignments() == [0, 1, 3, 10, 15]


def test_tasks(m):
    m.tasks_that_meet()
    for _ in range(3):
        assert m.tasks(20) == [6765, sum(index**2 for index in range(20)), 15]


def test_the_number_of_threads_is_torchs(m, three_threads):
    assert m.max_threads() == 3
    assert m.shares(7, 1) == [0, 0, 0, 1, 1, 1, 2]
    assert m.shares(7, 4) == [0, 0, 0, 0, 1, 1, 1]
    assert m.shares(7, 7) == [0] * 7


def test_threads_may_call_torch(m):
    x = torch.randn(4, 100)
    torch.testing.assert_close(m.sums_on_threads(x), x.sum(1))


def test_no_other_python_thread_enters_during_a_region(m):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(m.through_a_static, range(60))) == list(range(0, 120, 2))


def test_without_the_flag_there_is_one_thread(three_threads):
    m = BUILDER.load("without_openmp", [SOURCE])
    assert m.static_owners(4, 4, 0) == m.shares(4, 1) == [0] * 4
