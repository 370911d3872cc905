"""Runs Triton against the stand-in driver, with empty caches and no compiler on the path."""

import sys
import tempfile

import pytest

import packages
from support import CHECKOUT, PROGRAMS, printed_json, run

STAND_IN = CHECKOUT / "build/native/tests"


def environment(folder, release="installed", **more):
    if not (STAND_IN / "libcuda.so.1").exists():
        pytest.skip("needs the stand-in driver, which `make test` builds")
    env = {"PATH": folder, "CC": None, "LD_LIBRARY_PATH": STAND_IN}
    env["TRITON_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
    if release != "installed":
        env["PYTHONPATH"] = packages.installed(f"triton=={release}")
    return env | more


def launch(env, *options, python=sys.executable, under=()):
    """Gives the modules that ds_jit provided, and the finished process."""
    finished = run(*under, python, PROGRAMS / "triton_launch.py", *options, env=env)
    result = printed_json(finished)
    assert result["seen"] == [3, 1 << 40, 37]
    return [each["name"].partition(": ")[2] for each in result["kernels"]], finished
