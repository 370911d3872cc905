"""Many processes, and processes that die or stop at the worst moment."""

import contextlib
import errno
import os
import signal
import threading
import time
from pathlib import Path

import pytest

import faults
from crowd import Rounds, Worker, all_at_once, use_kernel
from ds_jit import _core
from support import cli

# In the order in which a miss makes them.
STAGES = ["mkdir", "chmod", "flock", "spawn", "wait", "write", "rename", "unlink"]
LONGEST_WAIT = 3


def test_sixteen_cold_processes_compile_each_kernel_once(cache):
    results = all_at_once(16)
    assert sum(result.compiled for result in results) == 3
    assert not any(result.warnings for result in results)
    assert [path.suffix for path in cache.rglob("*") if path.is_file()] == [".db"] * 3


@pytest.mark.parametrize("error", [errno.ENOLCK, errno.ENOSYS], ids=errno.errorcode.get)
@pytest.mark.linux
def test_they_are_all_right_when_every_lock_call_fails(cache, error):
    results = all_at_once(16, numbers=[7], prepare=[(faults.fail, "flock", error)])
    assert sum(result.compiled for result in results) > 1  # So the locks did fail.
    assert not any(result.warnings for result in results)
    Worker([7]).expect(compiled=0)
    assert "1 entry in 1 file" in cli("cache", "verify").stdout


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.linux
def test_a_killed_process_leaves_nothing_harmful(cache, stage):
    victim = Worker([1], prepare=[(use_kernel, 0), (faults.die_at, stage)])
    victim.process.join()
    assert victim.process.exitcode == -signal.SIGSYS
    assert not Worker([1]).result().warnings
    Worker([1]).expect(compiled=0)

    for path in cache.rglob("*"):
        os.utime(path, (0, 0))
    cli("cache", "prune")
    assert {path.suffix for path in cache.rglob("*")} == {"", ".db"}


@pytest.mark.parametrize("stage", ["wait", "write", "unlink"])
@pytest.mark.linux
def test_a_stopped_process_does_not_hold_the_others_up(cache, stage):
    Worker([1]).expect(compiled=1)  # So that its folder exists.
    cli("cache", "clear")
    stopped = Worker([1], prepare=[(use_kernel, 0), (faults.hang_at, stage)])
    in_pause = Path(f"/proc/{stopped.process.pid}/syscall")
    while not in_pause.read_text().startswith("34 "):
        time.sleep(0.01)
    assert list(cache.rglob("*.lock"))
    result = Worker([1]).expect(compiled=int(stage != "unlink"))
    assert result.seconds < 5 * LONGEST_WAIT
    stopped.process.kill()


@contextlib.contextmanager
def repeating(action):
    done = threading.Event()

    def repeat():
        while not done.wait(0.002):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_pruning_beside_readers(cache):
    with repeating(lambda: _core.prune(cache, 60_000)):
        results = [result for _ in range(3) for result in all_at_once(4, numbers=range(4))]
    assert sum(result.compiled for result in results) > 4
    assert not any(result.warnings for result in results)


def test_packing_beside_readers_never_hides_an_entry(cache):
    Worker(range(12)).expect(compiled=12)
    singles = {path: path.read_bytes() for path in cache.rglob("*.db")}
    for _ in range(5):
        rounds = [Rounds(range(12)) for _ in range(3)]
        readers = [Worker(each, env={"DS_JIT_COMPILE": "never"}) for each in rounds]
        assert all(each.began.wait(60) for each in rounds)
        pack = _core.pack(cache, None)["path"]
        for each, reader in zip(rounds, readers, strict=True):
            each.stop.set()
            reader.expect(compiled=0)
        pack.unlink()
        for path, data in singles.items():
            path.write_bytes(data)
