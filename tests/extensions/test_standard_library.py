"""Threads, files, time and the rest of the C and C++ libraries, in an extension's host code.

`make test-apps` also runs this file with EXTENSION_BUILDER=torch.
"""

import cmath
import math
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from torch.utils import cpp_extension as torchs

from ds_jit import cpp_extension

SOURCE = str(Path(__file__).with_name("sources") / "standard.cpp")
BUILDER = torchs if os.environ.get("EXTENSION_BUILDER") == "torch" else cpp_extension

pytestmark = pytest.mark.xdist_group("standard_library")


@pytest.fixture(scope="module")
def m():
    return BUILDER.load("standard", [SOURCE])


def test_threads_share_mutexes_and_conditions(m):
    assert m.count_under_a_mutex(4, 50_000) == 200_000
    assert m.take_turns(300) == 900
    assert 1 <= m.processors() <= os.cpu_count()


def test_futures_carry_values_and_exceptions(m):
    assert m.futures() == ["waited", "kept", "thrown"]


def test_pthread_exit_destroys_locals_variables_and_keys(m):
    assert m.pthreads() == [1110, 1000, 0]


def test_a_python_thread_destroys_its_own_variables(m):
    before = m.destroyed_total()
    seen = []
    thread = threading.Thread(target=lambda: seen.extend(map(m.add_to_this_threads, [2, 4])))
    thread.start()
    thread.join()
    deadline = time.monotonic() + 10  # Python's join does not wait for the system's thread.
    while m.destroyed_total() == before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert (seen, m.destroyed_total() - before) == ([3, 7], 7)


def test_stdio_writes_appends_and_reads(m, tmp_path):
    path = tmp_path / "é.txt"
    expected = ["19", "35.000000", "second line\n", "No such file or directory", "ratch"]
    assert m.stdio_files(str(path)) == expected
    assert path.read_bytes() == b"7 2.50\nsecond line\n"


def test_posix_calls_read_map_and_list(m, tmp_path):
    (tmp_path / "data").write_bytes(b"." * 70_000 + b"abc")
    expected = ["70003", "abc", "abc", "Bad file descriptor", "data"]
    assert m.posix_files(str(tmp_path), "data") == expected
    assert (tmp_path / "data").read_bytes()[:2] == b"!."


def test_filesystem_creates_copies_walks_and_removes(m, tmp_path):
    real = (tmp_path.resolve() / "a").as_posix()
    expected = ["42 word", "103", tmp_path.name, real, "102", "No such file or directory"]
    assert m.filesystem(str(tmp_path)) == expected
    assert os.listdir(tmp_path) == ["moved"]


@pytest.fixture
def eastern_time(monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT")
    getattr(time, "tzset", int)()
    yield
    monkeypatch.undo()
    getattr(time, "tzset", int)()


def test_local_time_follows_the_zone_into_summer(m, eastern_time):
    seconds = 1_709_294_400
    local, later, universal = m.local_time(seconds)
    assert local == "2024-03-01 07:00:00 Fri -0500"
    assert later == time.mktime((2024, 4, 10, 7, 0, 0, 0, 0, -1))  # Wine's TZ has no summer.
    assert universal == "Fri Mar  1 12:00:00 2024\n"


def test_text_wide_and_narrow(m, monkeypatch):
    assert m.wide_text("aé😀") == ["😀éa  123", "é007"]
    assert m.text_functions() == [
        *("One1", "two0", "12:x, 345:y", "0.30000000000000004"),
        *('0.33333333333333333334" \\""', "<int, float>"),
    ]
    monkeypatch.setenv("SET_BY_PYTHON", "dé")
    assert m.variable("SET_BY_PYTHON") == "dé"


def test_long_double_and_complex_arithmetic(m):
    z = 2 + 2j
    root_error, *rest = m.wide_arithmetic(2)
    assert root_error == pytest.approx(-9.667, abs=0.02)  # Of the double nearest to the root.
    expected = [math.sin(2) + 2**1.5 + 7, cmath.exp(z * z).real, (z / (1 + 2j)).imag, 0, 2e30 / 7]
    assert rest == pytest.approx(expected, rel=1e-7)


def test_rand_and_qsort_give_glibcs_results(m):
    assert m.random_numbers(42) == [
        71876166,
        708592740,
        1483128881,
        1598855263,
        1471891643,
        111085282,
        681191333,
    ]
    numbers = [(index * 37) % 101 for index in range(101)]
    assert m.sorted_by_tens(numbers) == sorted(numbers, key=lambda number: number // 10)


def test_headers_bring_what_gccs_do(tmp_path):
    source = tmp_path / "implied.cpp"
    source.write_text("""
#include <stdexcept>
std::string first(uint count) { return std::to_string(std::max(EDOM, std::isdigit(count))); }
#include <iomanip>
std::string second() { return (std::ostringstream() << std::setw(2)).str(); }
#include <iostream>
#include <random>
int third(std::vector<int> all) { return std::accumulate(all.begin(), all.end(), 0); }
#include <pybind11/pybind11.h>
PYBIND11_MODULE(implied, m) { m.def("first", first); }
""")
    assert BUILDER.load("implied", [str(source)]).first(0) == "33"


def test_destructors_run_at_exit_in_order_and_files_are_flushed(m, tmp_path):
    script = f"""
import sys, {BUILDER.__name__} as builder
builder.load("standard", sys.argv[1:2]).write_at_exit(sys.argv[2])
"""
    subprocess.run(
        [sys.executable, "-c", script, SOURCE, tmp_path / "log"], check=True, timeout=600
    )
    assert (tmp_path / "log").read_text() == "thread_local joined atexit static"
