"""Programs among threads and processes: pickling, forks, the GIL, Ctrl-C and memory."""

import copy
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ds_jit
from processes import ENDLESS, compilers_started_by
from support import SAXPY, kernel, python


def tripled(saxpy, device):
    x = torch.ones(5, device=device)
    saxpy[5](2, x, x)
    return x.tolist()


def test_a_pickle_holds_the_text_and_needs_no_file(tmp_path):
    (tmp_path / "saxpy.h").write_text(SAXPY)
    (tmp_path / "main.cu").write_text('#include "saxpy.h"')
    program = ds_jit.Program.from_file(tmp_path / "main.cu", debug=True)
    pickled = pickle.dumps([program, program.kernel("saxpy")])
    (tmp_path / "saxpy.h").unlink()
    program, saxpy = pickle.loads(pickled)
    for each in (saxpy, copy.deepcopy(saxpy), program.kernel("saxpy")):
        assert tripled(each, "cpu") == [3] * 5
    with pytest.raises(IndexError):
        saxpy[1](1, None, None)


def test_the_classes_stay_where_stored_pickles_name_them():
    program = ds_jit.Program(SAXPY)
    assert pickle.loads(b"cds_jit\nProgram\n.") is type(program)
    assert pickle.loads(b"cds_jit._kernel\nKernel\n.") is type(program.kernel("saxpy"))


def test_a_spawned_worker_gets_a_kernel(device):
    saxpy = ds_jit.Program(SAXPY).kernel("saxpy")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(tripled, (saxpy, device)) == [3] * 5


@pytest.mark.linux
@pytest.mark.parametrize("old_torch", [None, "1"])
def test_forked_workers_run_and_compile_whatever_the_parent_s_threads_are_doing(cache, old_torch):
    script = f"""
        import itertools, os, signal, threading, ds_jit, numpy, torch
        torch.set_num_threads(2)
        def use(name, size):
            x = numpy.ones(size, "f4")
            ds_jit.Program({SAXPY!r}, name=name).kernel("saxpy")[size](2, x, x)
            return bool((x == 3).all())
        assert use("shared", 2**22)  # Starts OpenMP's threads.
        done = threading.Event()
        def keep_loading():
            for number in itertools.count():
                if done.is_set() or not use(str(number % 40), 1): break
        (loader := threading.Thread(target=keep_loading)).start()
        for number in range(8):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(not (use("shared", 2**22) and use(f"child {{number}}", 2**17)))
            assert os.waitpid(child, 0)[1] == 0
        assert loader.is_alive()
        done.set()"""
    python(script, env={"_DS_JIT_OLD_TORCH": old_torch})


def test_threads_share_one_compile(device, cache):
    k = kernel("float* x", "x[i] += 1;", name=f"threads on {device}")
    tensors = [torch.zeros(100_000, device=device) for _ in range(8)]
    before = ds_jit.stats()["compiled"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(k[100_000], tensors))
    assert all(tensor.eq(1).all() for tensor in tensors)
    assert ds_jit.stats()["compiled"] == before + 1


def test_python_runs_while_a_cpu_kernel_does():
    """The kernel waits for a flag that only Python can set."""
    body = (
        "flags[0] = 1; for (int64_t n = 0; n < (1LL << 35) && !flags[1]; ++n); flags[2] = flags[1];"
    )
    flags = torch.zeros(3, dtype=torch.int32)
    thread = threading.Thread(target=kernel("volatile int* flags", body)[1], args=[flags])
    thread.start()
    while not flags[0] and thread.is_alive():
        time.sleep(0.001)
    flags[1] = 1
    thread.join()
    assert flags[2] == 1


@pytest.mark.parametrize("on_gpu", [False, True], ids=["clang", "nvrtc"])
def test_python_runs_during_a_compile_and_can_interrupt_it(on_gpu, cache):
    python(
        f"""
        import _thread, signal, threading, ds_jit, pytest, torch
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(1, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            ds_jit.Program({ENDLESS!r}).kernel("k")._parameters(True, {on_gpu})
        assert len(ds_jit.Program({SAXPY!r}).kernel("saxpy")._parameters(True, {on_gpu})) == 3
    """,
        timeout=100,
    )


@pytest.mark.linux
@pytest.mark.parametrize("on_gpu", [False, True], ids=["clang", "nvrtc"])
def test_ctrl_c_in_a_terminal_is_an_interrupt_and_leaves_no_compiler(on_gpu, cache):
    script = (
        "import signal, ds_jit; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"ds_jit.Program({ENDLESS!r}).kernel('k')._parameters(True, {on_gpu})"
    )
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", script], **options) as process:
        while not (compilers := compilers_started_by(process.pid)):
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.stderr.read()
    assert errors.splitlines()[-1] == "KeyboardInterrupt"
    assert "CompileError" not in errors
    assert not any(path.exists() for path in compilers)


@pytest.mark.parametrize("on_gpu", [False, True], ids=["clang", "nvrtc"])
@pytest.mark.linux  # Wine does not enforce a job's limits.
@pytest.mark.slow
def test_a_compile_that_needs_too_much_memory_is_refused(on_gpu):
    table = "__attribute__((used)) DEVICE char table[5LL << 30] = {1};"
    defines = {"DEVICE": "__device__" if on_gpu else ""}
    with pytest.raises(ds_jit.CompileError, match="more than 4 GiB"):
        kernel("char* x", "*x = table[i];", before=table, defines=defines)._parameters(True, on_gpu)


def test_dropped_programs_are_unloaded_and_held_ones_are_not(device):
    def add(number):
        return kernel("float* x", "x[i] += N;", defines={"N": number})

    def loads():
        return ds_jit.stats()["compiled"] + ds_jit.stats()["cache_hits"]

    x, held = torch.zeros(1, device=device), add(1000)
    held[1](x)
    for number in range(35):
        add(number)[1](x)
    before = loads()
    add(1000)[1](x), add(34)[1](x), held[1](x)
    assert loads() == before
    add(0)[1](x)
    assert loads() == before + 1
    assert x.item() == 3000 + sum(range(35)) + 34


@pytest.mark.gpu
def test_unloading_spares_graphs_captures_and_running_kernels():
    def add(number):
        return kernel("float* x", "x[i] += N;", defines={"N": number}, name="in flight")

    x = torch.zeros(1, device="cuda")
    for number in range(34):
        torch.cuda._sleep(10**9 if number == 0 else 0)
        add(number)[1](x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        add(1000)[1](x), add(2000)[1](x)  # These loads unload others.
    for number in range(34):
        add(number)[1](x)
    graph.replay()
    assert x.item() == 3000 + 2 * sum(range(34))
