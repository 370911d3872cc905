"""The cache never fails an op: trouble costs one warning, and heals."""

import contextlib
import errno
import os
import random
import shutil
import signal
import sqlite3
import sys

import pytest

import faults
from crowd import Worker
from support import CHECKOUT, cli, own_mounts, run


def set_pragma(path, pragma):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA {pragma}")


def replace(path, make):
    path.unlink()
    make(path)


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "empty": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "flipped": lambda path: path.write_bytes(
        path.read_bytes().replace(b"\x7fELF\x02", b"\x7fELF\x03")
    ),
    "foreign": lambda path: set_pragma(path, "application_id = 7"),
    "newer": lambda path: set_pragma(path, "user_version = 2"),
    "folder": lambda path: replace(path, os.mkdir),
}
if hasattr(os, "mkfifo"):
    DAMAGE["pipe"] = lambda path: replace(path, os.mkfifo)


@pytest.mark.parametrize("packed", [False, True], ids=["singles", "pack"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_costs_one_warning_and_heals(cache, damage, packed):
    Worker().expect(compiled=3)
    if packed:
        cli("cache", "pack")
    for path in list(cache.rglob("*.db")):
        DAMAGE[damage](path)
    Worker().expect(compiled=3, warnings=1)
    Worker().expect(compiled=0)


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_mishaps_leaves_results_right(cache, seed):
    chance = random.Random(seed)

    def scramble(path):
        data = bytearray(path.read_bytes())
        code = data.find(b"\x7fELF")
        for _ in range(chance.choice([1, 3, 300])):
            near = code if code >= 0 and chance.random() < 0.5 else chance.randrange(len(data))
            data[(near + chance.randrange(400)) % len(data)] ^= 1 << chance.randrange(8)
        path.write_bytes(data)

    def truncate(path):
        os.truncate(path, chance.randrange(1, path.stat().st_size + 1))

    def overwrite_with_another(path):
        path.write_bytes(chance.choice(list(cache.rglob("*.db"))).read_bytes())

    Worker(range(4)).expect(compiled=4)
    for _ in range(8):
        if chance.random() < 0.3:
            cli("cache", chance.choice(["pack", "prune"]))
        for path in sorted(cache.rglob("*.db")):
            if chance.random() < 0.5:
                chance.choice([scramble, scramble, truncate, overwrite_with_another, os.unlink])(
                    path
                )
        assert len(Worker(range(4)).result().warnings) <= 1
        Worker(range(4)).expect(compiled=0)


@pytest.mark.parametrize("error", [errno.ESTALE, errno.EIO], ids=errno.errorcode.get)
@pytest.mark.linux
def test_a_read_error_is_a_miss(cache, error):
    Worker().expect(compiled=3)
    # The compiler's own start-up needs these calls, so it is only a miss that can be shown.
    never = Worker(prepare=[(faults.fail, "pread", error)], env={"DS_JIT_COMPILE": "never"})
    with pytest.raises(Exception, match=r"no cache holds .* It is in .*, but .*(I/O|malformed)"):
        never.result()


@pytest.mark.linux
def test_entries_that_stay_invisible_are_compiled_again(cache):
    Worker().expect(compiled=3)
    Worker(prepare=[(faults.fail, "list", errno.ESTALE)]).expect(compiled=3)
    Worker().expect(compiled=0)


@pytest.mark.parametrize(("call", "warnings"), [("rename", 1), ("unlink", 0), ("chmod", 0)])
@pytest.mark.linux
def test_a_busy_file_system(cache, call, warnings):
    Worker(prepare=[(faults.fail, call, errno.EBUSY)]).expect(compiled=3, warnings=warnings)
    Worker().expect(compiled=3 * warnings)


def test_an_unwritable_cache_costs_one_warning(cache):
    cache.write_text("a file is in the way")
    result = Worker(env={"DS_JIT_CACHE_DIR": cache / "inside"}).expect(compiled=3, warnings=1)
    assert "DS_JIT_CACHE_DIR" in result.warnings[0]


@pytest.mark.linux
def test_a_file_size_limit_leaves_no_partial_entry(cache):
    resource = pytest.importorskip("resource")
    limit = [(signal.signal, signal.SIGXFSZ, signal.SIG_IGN)]
    limit += [(resource.setrlimit, resource.RLIMIT_FSIZE, (8192, 8192))]
    Worker(prepare=limit).expect(compiled=3, warnings=1)
    assert not [path for path in cache.rglob("*") if path.is_file()]


@pytest.mark.linux
def test_a_full_disk_keeps_older_entries_or_makes_room(cache):
    script = """if True:
        import os, pathlib, crowd
        cache = pathlib.Path(os.environ["DS_JIT_CACHE_DIR"])
        def fill_the_disk():
            with open(cache / "other", "ab", buffering=0) as file:
                while os.statvfs(cache).f_bavail:
                    file.write(bytes(4096))
        crowd.Worker(range(2)).expect(compiled=2)
        fill_the_disk()
        assert "No space" in crowd.Worker(range(4)).expect(compiled=2, warnings=1).warnings[0]
        crowd.Worker(range(2)).expect(compiled=0)

        (cache / "other").unlink()
        crowd.Worker(range(48)).expect(compiled=46)
        fill_the_disk()
        crowd.Worker([100]).expect(compiled=1)
        crowd.Worker([100, 47]).expect(compiled=0)
    """
    cache.mkdir()
    mount = ["sh", "-c", 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"', cache]
    run(*own_mounts(), *mount, sys.executable, "-c", script, cwd=CHECKOUT / "tests/support")


def test_the_cache_directory_may_vanish(cache):
    Worker().expect(compiled=3)
    shutil.rmtree(cache)
    Worker().expect(compiled=3)
