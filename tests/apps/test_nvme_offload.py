"""DeepSpeed's own users of async_io and gds, where nothing can be built."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest

import packages
from ds_jit._cli.enable import hook_text
from environments import ON_CPU
from support import (
    PROGRAMS,
    assert_nvme_changes_nothing,
    older_releases,
    printed_json,
    run,
    without_toolchain,
)

pytestmark = pytest.mark.linux


def run_on(device, *command, env=None, **options):
    env = (env or {}) | ({} if device == "cuda" else ON_CPU)
    return run(*without_toolchain(), sys.executable, *command, env=env, **options)


@pytest.mark.parametrize(
    ("device", "flags"),
    [
        ("cpu", []),
        pytest.param("cuda", [], marks=pytest.mark.gpu),
        pytest.param("cuda", ["--gds"], marks=pytest.mark.gpu),
    ],
)
def test_zero_3_trains_and_resumes_as_without_offload(device, flags, tmp_path):
    assert_nvme_changes_nothing(
        run_on(device, PROGRAMS / "nvme.py", tmp_path, *flags, cwd=tmp_path), device
    )


@pytest.mark.parametrize("release", ["installed", *older_releases("0.18.9")])
@pytest.mark.parametrize(("ranks", "scenarios"), [(1, 11), (2, 2)])
@pytest.mark.slow
def test_a_resumed_run_has_exactly_the_losses_of_an_uninterrupted_one(release, ranks, scenarios):
    is_older = release != "installed"
    env = {"PYTHONPATH": packages.installed(f"deepspeed=={release}")} if is_older else {}
    finished = run_on("cpu", PROGRAMS / "nvme_resume.py", ranks, env=env)
    assert len(printed_json(finished)) == scenarios


def test_ds_io_runs(device, tmp_path):
    ds_io = Path(sysconfig.get_path("scripts"), "ds_io")
    arguments = ["--folder", tmp_path, "--io_size=4M", "--loops=2", "--validate", "--read"]
    arguments += ["--gpu"] if device == "cuda" else []
    # As after `ds-jit enable`, which its spawned workers need.
    (tmp_path / "sitecustomize.py").write_text(hook_text())
    printed = run_on(device, ds_io, *arguments, env={"PYTHONPATH": tmp_path}).stdout
    assert float(re.search(r"Read Speed = ([\d.e-]+) GB/sec", printed)[1]) > 0
