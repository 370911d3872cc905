"""Signals, forks and exit at any moment of a compile, and compilers that cannot start."""

import shutil
import signal
import subprocess
import sys
import time

import pytest

from ds_jit import _installation
from processes import ENDLESS, compilers_started_by
from support import HEADER, SUPPORT, python

BOTH_COMPILERS = pytest.mark.parametrize("on_gpu", [False, True], ids=["clang", "nvrtc"])

# Takes either compiler about a second.
SLOW = f"""{HEADER}
template <int N, class T> struct Tree : Tree<N - 1, T*>, Tree<N - 1, T (*)()> {{}};
template <class T> struct Tree<0, T> {{}};
DS_JIT_KERNEL k(int64_t i, float* x) {{ Tree<DEPTH, int> tree; x[i] += 1; }}"""

WITHOUT_TORCH = f"""if True:
    import itertools, os, signal, sys, threading, time
    sys.modules["torch"] = None
    import ds_jit, numpy, pytest
    def run(name="program", depth=1, size=1):
        x = numpy.zeros(size, "f4")
        ds_jit.Program({SLOW!r}, name=name, defines={{"DEPTH": depth}}).kernel("k")[size](x)
        assert x.min() == x.max() == 1
    def describe(source, on_gpu):
        program = ds_jit.Program(source, defines={{"DEPTH": 9 if on_gpu else 12}})
        return program.kernel("k")._parameters(True, on_gpu)
    def succeeds(child):
        return os.waitpid(child, 0)[1] == 0
"""


def in_process(script, **options):
    return python(f"{WITHOUT_TORCH}if True:{script}", timeout=100, **options)


@pytest.mark.linux
@BOTH_COMPILERS
def test_a_compiler_outlives_every_signal_that_the_job_handles(on_gpu, cache):
    script = f"""
        os.setpgid(0, 0)
        names = "HUP INT QUIT USR1 USR2 ALRM TERM XCPU PIPE TSTP RTMIN".split()
        handled, seen = [getattr(signal, "SIG" + name) for name in names], set()
        for number in handled:
            signal.signal(number, lambda number, _: seen.add(number))
        def keep_sending():
            for number in itertools.cycle(handled):
                if done.wait(0.002): return
                os.killpg(0, number)
        done = threading.Event()
        (sender := threading.Thread(target=keep_sending)).start()
        try:
            assert len(describe({SLOW!r}, {on_gpu})) == 1
        finally:
            done.set()
            sender.join()
        assert seen == set(handled)
    """
    in_process(script)


@pytest.mark.linux
@BOTH_COMPILERS
def test_a_compiler_dies_with_its_parent(on_gpu, cache):
    script = f"{WITHOUT_TORCH}describe({ENDLESS!r}, {on_gpu})"
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        while not (compilers := compilers_started_by(parent.pid)):
            assert parent.poll() is None
            time.sleep(0.001)
        parent.send_signal(signal.SIGKILL)

    def is_running():
        try:
            return compilers[0].read_text().split()[2] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 5  # Left alone, it would work for much longer.
    while is_running():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.linux
@pytest.mark.parametrize("child_does", ["os._exit(run('other') or 0)", "sys.exit(0)", "pass"])
def test_a_signal_handler_may_fork_during_a_compile(child_does, cache):
    """The child launches a kernel, unwinds through the compile, or goes on with it."""
    script = f"""
        run("imports everything")
        children, parent = [], os.getpid()
        def checkpoint(*_):
            children.append(os.fork())
            if children[0] == 0:
                {child_does}
        signal.signal(signal.SIGALRM, checkpoint)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        run(depth=12)
        assert children, "the signal came during the compile"
        assert os.getpid() != parent or succeeds(children[0])
    """
    assert not in_process(script).stderr


@pytest.mark.linux
def test_a_signal_handler_may_launch_and_reap_during_a_compile(cache):
    script = """
        run("imports everything")
        def reap_all(*_):
            try:
                while os.waitpid(-1, os.WNOHANG)[0]: pass
            except ChildProcessError: pass
        signal.signal(signal.SIGCHLD, reap_all)
        signal.signal(signal.SIGALRM, lambda *_: run("in the handler"))
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        run(depth=12)
        assert ds_jit.stats()["compiled"] == 3
    """
    in_process(script)


@pytest.mark.linux
def test_a_fork_neither_waits_for_another_thread_s_compile_nor_holds_it_up(cache):
    script = f"""
        threading.Thread(target=describe, args=[{ENDLESS!r}, False], daemon=True).start()
        compiling = threading.Thread(target=lambda: [run(str(n)) for n in range(10)])
        compiling.start()
        read_end, write_end = os.pipe()
        children = []
        while compiling.is_alive() and len(children) < 100:
            children.append(os.fork())
            if children[-1] == 0:  # It keeps whatever descriptors it was born with.
                os.close(write_end)
                os._exit(len(os.read(read_end, 1)))
            time.sleep(0.003)
        compiling.join()
        os.close(write_end)
        assert all(map(succeeds, children)) and ds_jit.stats()["compiled"] == 10
    """
    in_process(script)


def test_exit_is_clean_while_daemon_threads_launch_compile_and_transfer(cache, tmp_path):
    script = f"""
        import atexit, itertools, threading, time
        stop = threading.Event()
        atexit.register(lambda: (stop.set(), joined_at_exit.join()))  # It runs after ds_jit's.
        import ds_jit, torch
        add = ds_jit.Program({SLOW!r}, defines={{"DEPTH": 1}}).kernel("k")
        handle, adam = ds_jit.load("async_io").aio_handle(), ds_jit.load("fused_adam")
        x, lists, rounds = torch.zeros(1 << 18), [[each] for each in torch.rand(4, 9999)], {{}}
        strided = x[::2]
        def compile(n):
            ds_jit.Program({SLOW!r}, name=str(n), defines={{"DEPTH": 1}}).kernel("k")[1](x)
        jobs = [
            lambda n: add[len(x)](x),
            lambda n: adam.multi_tensor_adam(0, None, lists, 0.1, 0.9, 0.9, 1e-8, 1, 1, 1, 0),
            lambda n: (handle.async_pwrite(x, "data"), handle.sync_pread(strided, "data")),
            compile,
        ]
        def repeat(job, until=None):
            for n in itertools.count():
                if until and until.is_set(): break
                job(n)
                rounds[job] = n
        for job in jobs:
            threading.Thread(target=repeat, args=[job], daemon=True).start()
        endless = ds_jit.Program({ENDLESS!r}).kernel("k")[1]
        threading.Thread(target=endless, daemon=True).start()
        joined_at_exit = threading.Thread(target=repeat, args=[jobs[0], stop], daemon=True)
        joined_at_exit.start()
        while len(rounds) < len(jobs):
            time.sleep(0.01)
    """
    for _ in range(3):
        assert not python(script, cwd=tmp_path, timeout=100).stderr


def test_a_kernel_that_never_ends_does_not_keep_the_process_alive(cache):
    script = """
        spin = ds_jit.Program('''#include <ds_jit/kernel.h>
            DS_JIT_KERNEL spin(int64_t i, volatile int* flag) { for (;;) *flag = 1; }''')
        flag = numpy.zeros(1, "i4")
        threading.Thread(target=spin.kernel("spin")[1], args=[flag], daemon=True).start()
        while not flag[0]:
            time.sleep(0.01)
    """
    assert not in_process(script).stderr


@pytest.mark.linux
@pytest.mark.parametrize(
    ("trouble", "remedy"),
    [
        ("faults.fail('spawn', errno.EAGAIN)", "too many processes or threads"),
        ("faults.fail('spawn', errno.ENOMEM)", "free some memory"),
        ("resource.setrlimit(resource.RLIMIT_NOFILE, (6, 6))", "limit on descriptors"),
        ("os.chmod(compiler, 0o644)", "execute bit"),
        ("os.unlink(compiler)", "reinstall"),
    ],
)
def test_a_compiler_that_cannot_start_names_the_cause(trouble, remedy, cache, tmp_path):
    compiler = shutil.copy(_installation.nvrtc_executable(), tmp_path / "ds-jit-clang")
    script = f"""
        import errno, resource, faults
        run("imports everything")
        compiler = {str(compiler)!r}
        ds_jit._installation.clang_executable = lambda: compiler
        {trouble}
        try:
            run()
        except ds_jit.UnavailableError as error:
            print(error)
    """
    message = in_process(script, cwd=SUPPORT).stdout
    assert remedy in message
    assert ("reinstall" in message) == (remedy == "reinstall")


@pytest.mark.linux
def test_a_wait_for_another_process_s_compile_is_logged(cache):
    script = """
        if os.fork() == 0:
            run(depth=12)
            os._exit(0)
        run(depth=12)
        os.wait()
    """
    logged = in_process(script, env={"DS_JIT_LOG": ' "info" '}).stderr
    assert logged.count("for another process or thread that is compiling program: k") == 1


@pytest.mark.linux
def test_no_memory_for_a_cached_kernel_is_not_blamed_on_the_cache(cache):
    script = """
        import resource
        table = ds_jit.Program('''#include <ds_jit/kernel.h>
            char table[200 << 20];
            DS_JIT_KERNEL k(int64_t i, float* x) { x[i] = ++table[int(x[i])]; }''').kernel("k")[1]
        x = numpy.zeros(1, "f4")
        if os.fork() == 0:
            os._exit(table(x) or 0)
        os.wait()
        run()
        used = int(open("/proc/self/statm").read().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (used + (50 << 20), -1))
        os.environ["DS_JIT_COMPILE"] = "never"
        with pytest.raises(ds_jit.Error, match="free some memory"):
            table(x)
    """
    assert not in_process(script).stderr
