"""Read-only layers, and one cache for many users and containers."""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ds_jit
from crowd import Worker, become, snapshot
from support import CHECKOUT, cli, own_mounts, run

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become other users")
ALICE, BOB = 54321, 54322  # Neither is in passwd.


@pytest.fixture
def layer(tmp_path):
    Worker(env={"DS_JIT_CACHE_DIR": tmp_path / "layer"}).expect(compiled=3)
    return tmp_path / "layer"


@pytest.fixture
def volume():
    """Outside pytest's folder, which other users cannot enter."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def test_a_layer_is_read_and_never_written(layer, cache, tmp_path):
    cli("cache", "pack", layer, "-o", tmp_path / "app's kernels.bin")
    for path in layer.rglob("*.db"):
        os.utime(path, (0, 0))
    before = snapshot(layer)
    for path in (layer, tmp_path / "app's kernels.bin"):
        Worker(env={"DS_JIT_CACHE_PATH": f' "{path}" {os.pathsep}'}).expect(compiled=0)
        Worker(prepare=[(ds_jit.add_cache, path)]).expect(compiled=0)
    assert not cache.exists()
    Worker(range(4), env={"DS_JIT_CACHE_PATH": layer}).expect(compiled=1)
    assert snapshot(layer) == before


def test_a_missing_layer_costs_one_warning_or_is_refused(cache, tmp_path):
    Worker(env={"DS_JIT_CACHE_PATH": tmp_path / "typo"}).expect(compiled=3, warnings=1)
    with pytest.raises(ValueError, match="typo"):
        ds_jit.add_cache(tmp_path / "typo")


@pytest.mark.parametrize(
    ("env", "number", "explanation"),
    [
        ({}, 5, "define N is '5', not '[012]'"),
        ({"_DS_JIT_CPU": "x86-64"}, 1, r"cached for x86-64-v\d \(clang-.*\), and this is x86-64\."),
        ({"DS_JIT_CACHE_PATH": None}, 1, "Nothing like it is in .*cache"),
    ],
    ids=["field", "target", "absent"],
)
def test_when_compiling_is_off_a_miss_says_what_differed(layer, cache, env, number, explanation):
    never = {"DS_JIT_COMPILE": "never", "DS_JIT_CACHE_PATH": layer}
    Worker(env=never).expect(compiled=0)
    with pytest.raises(ds_jit.CacheMissError, match=explanation):
        Worker([number], env={**never, **env}).result()
    assert not cache.exists()


def test_the_size_cap(cache):
    Worker(range(12), env={"DS_JIT_CACHE_MAX_SIZE": "200 kB"}).expect(compiled=12)
    assert 100_000 < sum(path.stat().st_size for path in cache.rglob("*.db")) <= 200 * 1024
    Worker([11]).expect(compiled=0)


def test_the_default_directory_is_private_or_unused(tmp_path):
    env = {"DS_JIT_CACHE_DIR": None, "XDG_CACHE_HOME": None, "HOME": tmp_path}
    Worker(env=env).expect(compiled=3)
    directory = tmp_path / ".cache/ds_jit"
    assert directory.stat().st_mode & 0o777 == 0o700
    directory.chmod(0o777)
    assert "other users can write" in Worker(env=env).expect(compiled=3, warnings=1).warnings[0]


@as_root
@pytest.mark.parametrize("mode", [0o777, 0o1777], ids=oct)
def test_users_share_a_directory_and_heal_each_other_s_entries(volume, mode):
    def as_user(user, numbers):
        return Worker(numbers, [(become, user)], {"DS_JIT_CACHE_DIR": volume, "HOME": None})

    volume.chmod(mode)
    as_user(ALICE, range(3)).expect(compiled=3)
    as_user(BOB, range(6)).expect(compiled=3)
    for path in volume.rglob("*.db"):
        os.truncate(path, 100)
    as_user(BOB, range(6)).expect(compiled=6, warnings=1)
    as_user(ALICE, range(6)).expect(compiled=0)


@as_root
@pytest.mark.parametrize("home", [None, "/", "/nonexistent"])
def test_an_unknown_user_without_a_usable_home(home):
    env = {**dict.fromkeys(["DS_JIT_CACHE_DIR", "XDG_CACHE_HOME", "USER", "LOGNAME"]), "HOME": home}
    result = Worker(prepare=[(become, ALICE)], env=env).expect(compiled=3, warnings=1)
    assert "DS_JIT_CACHE_DIR" in result.warnings[0]


def test_containers_with_the_same_pids_and_their_own_mounts_share_a_volume(cache, tmp_path):
    """Each is process 1, has a read-only root and no HOME, and mounts the volume elsewhere."""
    cache.mkdir()
    container = """
        mount --bind "$0" "$DS_JIT_CACHE_DIR" && mount -o remount,bind,ro / &&
        ! touch /is-writable 2> /dev/null && exec "$@"
    """
    code = "from crowd import *; [*map(use_kernel, range(3))]; print(ds_jit.stats()['compiled'])"
    one = [
        *own_mounts(),
        "--pid",
        "--fork",
        "sh",
        "-c",
        container,
        cache,
        sys.executable,
        "-c",
        code,
    ]

    def run_container(place):
        env = {"DS_JIT_CACHE_DIR": place, "HOME": None}
        return run(*one, env=env, cwd=CHECKOUT / "tests/support")

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(run_container, [tempfile.mkdtemp(dir=tmp_path) for _ in range(2)]))
    for result in results:
        assert result.stdout in ("0\n", "1\n", "2\n", "3\n")
        assert "ds_jit" not in result.stderr
    assert sum(int(result.stdout) for result in results) == 3
    moved = shutil.move(cache, tmp_path / "moved")
    Worker(env={"DS_JIT_CACHE_DIR": moved}).expect(compiled=0)
