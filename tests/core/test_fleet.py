"""A job that may not compile: checking its node, and mending its pack."""

import json
import os
import re
import shutil

import pytest

import ds_jit
from crowd import Worker
from support import CHECKOUT, SAXPY, advice_in, cli, python

LIBRARY = f"import ds_jit; KERNELS = [ds_jit.Program({SAXPY!r}).kernel('saxpy')]"
JOB = "import mylib, numpy; mylib.KERNELS[0][1](1, *numpy.ones((2, 1), 'f4'))"


@pytest.fixture(autouse=True)
def _no_gpu(monkeypatch, cache):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("TORCH_CUDA_ARCH_LIST", raising=False)


def node(layer):
    return {"DS_JIT_CACHE_PATH": layer, "DS_JIT_COMPILE": "never"}


@pytest.fixture
def elsewhere(tmp_path):
    """A build machine, which has none of the job's variables."""
    return {"DS_JIT_CACHE_DIR": tmp_path / "builder"}


@pytest.fixture
def recorded(tmp_path, elsewhere):
    """A pack of a run's three portable kernels, for sm_80 and x86-64-v2."""
    Worker(env=elsewhere).expect(compiled=3)
    pack = tmp_path / "the fleet's/kernels.db"
    targets = ["--arch=8.0", "--cpu=v2"]
    cli("prewarm", "--from", tmp_path / "builder", *targets, "-o", pack, env=elsewhere)
    return pack


@pytest.mark.parametrize("layer", ["pack", "relative pack", "folder", "named directory"])
def test_the_command_in_a_miss_mends_the_cache_in_use(recorded, elsewhere, layer, monkeypatch):
    (library := recorded.parent.with_name("library")).mkdir()
    (library / "mylib.py").write_text(LIBRARY)
    monkeypatch.setenv("PYTHONPATH", str(library), prepend=os.pathsep)
    job = {
        "pack": node(f"{library}{os.pathsep}{recorded}"),
        "relative pack": node(recorded.name),
        "folder": node(recorded.parent),
        "named directory": {"DS_JIT_CACHE_DIR": recorded.parent, "DS_JIT_COMPILE": "never"},
    }[layer]
    missed = python(JOB, env=job, cwd=recorded.parent, status=1).stderr
    cli(*advice_in(missed), env=elsewhere)
    python(JOB, env=job, cwd=recorded.parent)
    Worker(env=node(recorded)).expect(compiled=0)


def test_the_command_for_a_kernel_that_nothing_declares(recorded, elsewhere, tmp_path):
    with pytest.raises(ds_jit.CacheMissError, match="No imported module declares") as missed:
        Worker([7], env=node(recorded)).result()
    trial = tmp_path / "trial"
    Worker([7], env={"DS_JIT_CACHE_DIR": trial}).expect(compiled=1)
    words = [trial if w == "ITS_CACHE_DIRECTORY" else w for w in advice_in(str(missed.value))]
    cli(*words, env=elsewhere)
    Worker([0, 7], env=node(recorded)).expect(compiled=0)


def test_a_node_is_checked_against_what_its_pack_holds(recorded, elsewhere):
    def check(*arguments, status=0, **env):
        env |= node(recorded)
        return cli("prewarm", "--check", *arguments, env=env, status=status)

    assert "6 of 6 kernels are ready" in check("--arch=8.6").stdout
    assert "none works here" in check(status=1).stderr
    check("--arch=8.6", "--ops=all", status=1)
    for arguments, env in (["--arch=9.0"], {}), (["--arch=none"], {"_DS_JIT_CPU": "x86-64"}):
        cli(*advice_in(check(*arguments, status=1, **env).stdout), env=elsewhere)
        check(*arguments, **env)


def test_a_pack_needs_a_kernel_only_for_the_kind_of_device_that_it_has_it_for(recorded, elsewhere):
    cli("prewarm", "--ops=fused_lion", "--arch=none", "--cpu=v2", "-o", recorded, env=elsewhere)
    cli("prewarm", "--check", "--arch=8.0", env=node(recorded.parent))


def test_a_pack_with_no_gpu_kernels_does_not_serve_a_gpu(tmp_path):
    cli("prewarm", "--ops=fused_lion", "--arch=none", "--cpu=v2", "-o", pack := tmp_path / "k.db")
    cli("prewarm", "--check", env=node(pack))
    assert "for sm_80" in cli("prewarm", "--check", "--arch=8.0", env=node(pack), status=1).stdout


def test_a_node_fails_with_the_pack_of_an_older_release_until_it_is_renewed(tmp_path, elsewhere):
    pack = shutil.copy(CHECKOUT / "tests/fixtures/format1/pack.db", tmp_path)
    check = ["prewarm", "--check", "--arch=none"]
    cli(*advice_in(cli(*check, env=node(pack), status=1).stdout), env=elsewhere)
    cli(*check, env=node(pack))


def test_a_damaged_or_absent_pack_fails_the_node(recorded):
    check = ["prewarm", "--check", "--arch=8.0"]
    os.truncate(recorded, recorded.stat().st_size // 2)
    damaged = cli(*check, env=node(recorded), status=1)
    assert "not checked: " in damaged.stdout
    recorded.unlink()
    cli(*check, env=node(recorded), status=1)


def test_what_is_missing_is_grouped_by_target_and_cause(recorded):
    check = ["prewarm", "--check", "--ops=all", "--from", recorded, "--arch=9.0", "--cpu=v2"]
    text = cli(*check, env=node(recorded), status=1).stdout
    missing = json.loads(cli(*check, "--json", env=node(recorded), status=1).stdout)["missing"]
    groups = re.findall(r"^missing: (\d+) kernels for (\S+)\. (\w+ \w+)", text, re.M)
    assert [group[1:] for group in groups] == [
        ("x86-64-v2", "Nothing like"),
        ("sm_90", "Nothing like"),
        ("sm_90", "The target"),
    ]
    by_file = re.findall(r"(\S+) \((\d+)\)", text)
    assert ("program", "3") in by_file
    assert sum(int(count) for count, *_ in groups) == len(missing)
    assert sum(int(count) for _, count in by_file) == len(missing)
