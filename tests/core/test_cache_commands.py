"""`ds-jit cache`, and the file format that every later release must open."""

import contextlib
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from crowd import Worker, snapshot
from support import SAXPY, cli, python

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format1"


def command(*arguments, **options):
    return json.loads(cli("cache", *arguments, "--json", **options).stdout)


@pytest.fixture
def filled(cache):
    Worker().expect(compiled=3)
    return cache


@pytest.fixture
def strangers(filled):
    """Files that are not ds_jit's, old, and lying where its own do."""
    shard = next(filled.glob("v1/*"))
    paths = [filled / "notes.db", filled / "x.tmp", shard / "a+b+c.db", shard / "a.lock"]
    with contextlib.closing(sqlite3.connect(paths[0])) as database:
        database.execute("CREATE TABLE entries (note)")
    for path in paths:
        path.touch()
        os.utime(path, (0, 0))
    return {path: path.read_bytes() for path in paths}


def test_list(filled):
    entries = command("list")["entries"]
    assert [entry["name"] for entry in entries] == ["program: add"] * 3
    text = cli("cache", "list").stdout
    assert all(entry["key"][:8] in text for entry in entries)
    assert "3 entries in 3 files" in text


def test_an_unused_cache_is_empty_and_stays_uncreated(cache):
    for action in ("list", "verify", "prune", "clear", "pack"):
        cli("cache", action)
    assert not cache.exists()


def test_verify_finds_damage_and_prune_removes_it(filled):
    assert command("verify") == {"ok": True, "entries": 3, "problems": []}
    binary, source, _ = filled.rglob("*.db")
    binary.write_bytes(binary.read_bytes().replace(b"\x7fELF", b"\x7fELG"))
    source.write_bytes(source.read_bytes().replace(b"x[i] += N", b"x[i] -= N"))
    before = snapshot(filled)
    problems = command("verify", status=1)["problems"]
    assert {problem["file"] for problem in problems} == {str(binary), str(source)}
    assert snapshot(filled) == before
    assert command("prune")["files"] == 2
    assert command("verify")["entries"] == 1


@pytest.mark.linux  # Wine cannot set a file's access time back.
def test_prune_keeps_packs_and_the_most_recently_used(filled):
    command("pack")
    Worker(range(3, 6)).expect(compiled=3)
    for path in filled.glob("v1/*/*.db"):
        os.utime(path, (0, 0))
    Worker([4]).expect(compiled=0)
    command("verify")  # Which reads them all, and must not count as use.
    room_for_one = path.stat().st_size * 3 // 2
    assert command("prune", "--max-size", room_for_one)["files"] == 2
    Worker([0, 1, 2, 4]).expect(compiled=0)


def test_pack_replaces_the_singles_or_copies_everything(filled, tmp_path):
    pack = Path(command("pack")["path"])
    assert list(filled.rglob("*.db")) == [pack]
    Worker(range(4)).expect(compiled=1)
    before = snapshot(filled)
    assert command("pack", "-o", tmp_path / "all.db")["entries"] == 4
    assert snapshot(filled) == before


def test_clear(filled):
    command("pack")
    Worker([3]).expect(compiled=1)
    assert command("clear", "--keep-packs")["files"] == 1
    Worker().expect(compiled=0)
    assert command("clear")["files"] == 1
    Worker().expect(compiled=3)


@pytest.mark.parametrize("action", [["prune", "--max-size=0"], ["clear"], ["pack"]], ids=str)
def test_nothing_that_is_not_ours_is_touched(filled, strangers, action):
    command(*action)
    assert {path: path.read_bytes() for path in strangers} == strangers
    assert not [path for path in filled.glob("v1/*/*.db") if path not in strangers]


def test_explain_names_each_field(cache):
    python(f"""
        import torch, ds_jit
        for source, options in [({SAXPY!r}, {{}}), (
            {SAXPY.replace("+=", "-=")!r},
            dict(defines={{"N": 1}}, headers={{"a.h": ""}}, options=["-O1"]),
        )]:
            ds_jit.Program(source, **options).kernel("saxpy")[1](1, *torch.ones(2, 1))
    """)
    newest = command("explain")
    assert newest["against"]["differences"] == [
        "source differs from line 4",
        "options has '-O1', not ''",
        "define N is new",
        "header a.h is new",
    ]
    older = newest["against"]["key"][:8].upper()
    assert "define N is gone" in cli("cache", "explain", older, newest["key"]).stdout


def test_explain_an_op_without_kernels(cache):
    assert "async_io has no kernel" in cli("cache", "explain", "async_io").stdout


def test_explain_an_op(cache):
    cli("prewarm", "--ops=fused_adam", "--cpu=native", "--arch=none")
    misses = [kernel["miss"] for kernel in command("explain", "cpu_adam")["kernels"]]
    assert misses[:5] == [None] * 5
    assert "kernel is 'ds_jit::optimizers::adam<float, float, ds_jit::bfloat16>'" in misses[5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prune", "--max-size", "lots"], "K, M, G or T"),
        (["prune", "--max-size=-1"], "K, M, G or T"),
        (["clear", "/etc"], "not a ds_jit cache"),
        (["list", __file__], "not a ds_jit cache"),
        (["verify", "/nowhere"], "does not exist"),
        (["clear", FORMAT_1 / "pack.db"], "is a pack"),
        (["pack", "-o", __file__], "not a ds_jit pack"),
        (["explain", "adam"], "one of async_io, cpu_adagrad, cpu_adam"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_mistake_gets_one_line_and_changes_nothing(filled, arguments, message):
    before = snapshot(filled)
    (line,) = cli("cache", *arguments, status=2).stderr.splitlines()
    assert message in line
    assert snapshot(filled) == before


def test_format_1_opens_whole_and_can_be_recompiled(cache, tmp_path):
    """Never regenerate this fixture: it stands for what users have stored."""
    stored = shutil.copytree(FORMAT_1, tmp_path / "stored")
    assert command("verify", stored) == {"ok": True, "entries": 5, "problems": []}
    listed = {(entry["target"], entry["pack"]) for entry in command("list", stored)["entries"]}
    assert listed == {("x86-64", False), ("x86-64", True), ("sm_80", True)}

    arguments = ["prewarm", "--from", stored, "--cpu=x86-64", "--arch=8.0"]
    cli(*arguments, "--check", env={"DS_JIT_CACHE_PATH": stored})
    assert "5 compiled" in cli(*arguments).stdout
