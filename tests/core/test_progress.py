"""What the commands and the loader show while the user waits."""

import contextlib
import json
import os
import re
import subprocess
import sys
import textwrap

import pytest

from support import cli, python

# Two quick ops stand for all, and DeepSpeed's patches go untried.
FEW_OPS = """
import os, sys
os.environ["DS_JIT_DISABLE"] = "1"
from ds_jit import _cli, _core
_core.op_names = lambda: ["cpu_lion", "utils"]
"""
MAIN = "\nsys.exit(_cli.main(sys.argv[1:]))"

# The compiler takes many polls over this, and is over the limit at the first.
EVERY_PAUSE = {"_DS_JIT_LONG_PAUSE": 0}
TWO_COMPILES = """
    import ds_jit, numpy
    source = '''#include <ds_jit/kernel.h>
        template <int N, class T> struct Tree { Tree<N - 1, T*> a; Tree<N - 1, T[1]> b; };
        template <class T> struct Tree<0, T> {};
        DS_JIT_KERNEL k(int64_t i, float* x) { x[i] = sizeof(Tree<12, int>); }'''
    for name in ("first", "second"):
        ds_jit.Program(source, name=name).kernel("k")[1](numpy.zeros(1, "f4"))
"""


def start(script, *arguments, **streams):
    command = [sys.executable, "-c", FEW_OPS + textwrap.dedent(script) + MAIN, *arguments]
    return subprocess.Popen(command, text=True, stdout=subprocess.PIPE, **streams)


@pytest.mark.parametrize(
    ("command", "later_step", "earlier_line"),
    [("report", "report._gpus", "CPU "), ("check", "check._check_triton", "cpu_lion ")],
)
def test_a_line_arrives_before_the_next_step_ends(monkeypatch, command, later_step, earlier_line):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    # If the line is held back, nobody answers, and the timer ends the command.
    script = f"""
        import faulthandler
        faulthandler.dump_traceback_later(600, exit=True)
        step = _cli.{later_step}
        _cli.{later_step} = lambda *given: (input(), step(*given))[1]"""
    with start(script, command, stdin=subprocess.PIPE) as process:
        assert any(line.startswith(earlier_line) for line in process.stdout)
        process.stdin.write("go on\n")
        process.stdin.flush()
        assert "Triton" in process.stdout.read()
    assert process.returncode == 0


def test_check_s_verdicts_are_in_one_column_and_a_log_gets_no_bar():
    with start("", "check", stderr=subprocess.PIPE) as process:
        printed, errors = process.communicate()
    _, rows, counts = printed.split("\n\n")
    assert len({re.search("  (passed|skipped)", row).start() for row in rows.splitlines()}) == 1
    assert counts.startswith(f"{rows.count('  passed')} passed, 0 failed")
    assert "checking" not in errors


@pytest.mark.linux
def test_a_terminal_gets_a_bar_with_the_op_and_json_stays_clean(cache, monkeypatch):
    import pty

    monkeypatch.setenv("_DS_JIT_LONG_PAUSE", "0")
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "rows", "24", "cols", "80"], stdin=terminal, check=True)
    shown = b""
    with start("", "check", "--json", stderr=terminal) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
            while chunk := reader.read(4096):
                shown += chunk
        assert json.load(process.stdout)["ok"]
    assert re.search(rb"looking: [^\r]*torch and the GPU", shown)
    assert re.search(rb"checking: [^\r]* 0/\d+ [^\r]*cpu_lion on cpu", shown)
    assert b"compiling" not in shown


@pytest.mark.linux
def test_a_reader_that_leaves_early_is_no_failure():
    with start("", "report", stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert "pipe" not in process.stderr.read()
    assert process.returncode == 0


def test_a_long_pause_is_explained_once_and_a_cache_hit_never(cache):
    first = python(TWO_COMPILES, env=EVERY_PAUSE)
    # Only if this machine stalled between the two are they two pauses.
    assert re.fullmatch(
        r"\[ds_jit info\] compiling first: k\. .*\n(.*compiling second: k\. .*\n)?", first.stderr
    )
    assert not first.stdout
    assert not python(TWO_COMPILES, env=EVERY_PAUSE).stderr


@pytest.mark.parametrize("env", [{}, {**EVERY_PAUSE, "DS_JIT_LOG": "error"}], ids=["short", "off"])
def test_a_short_pause_or_a_quiet_log_says_nothing(cache, env):
    assert not python(TWO_COMPILES, env=env).stderr


def test_prewarm_has_its_bar_instead(cache):
    arguments = ["prewarm", "--ops=cpu_lion", "--arch=none", "--cpu=x86-64"]
    assert not cli(*arguments, "--check", env=EVERY_PAUSE, status=1).stderr
    assert "compiling" not in cli(*arguments, env=EVERY_PAUSE).stderr
