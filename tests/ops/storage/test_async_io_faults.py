"""async_io loses nothing in silence: at exit, among threads, with moved buffers, and on Ctrl-C."""

import threading
import time

import pytest
import torch

import ds_jit
from support import SUPPORT, python, warnings_in

MIB = 1 << 20
SIZE = 16 * MIB

# Small blocks, one at a time, keep a transfer in flight for a good while.
SLOW_WRITER = f"""if True:
    import multiprocessing, os, signal, sys, threading, time, ds_jit, pytest, torch
    def slow_handle():
        return ds_jit.load("async_io").aio_handle(4096, 1)
    def sevens(size={SIZE}):
        return slow_handle().new_cpu_locked_tensor(size, torch.empty(0, dtype=torch.uint8)).fill_(7)
    def keep_python_from_destroying_globals():
        threading.Thread(target=lambda: time.sleep(600), daemon=True).start()
"""


def in_process(script, folder, **options):
    return python(f"{SLOW_WRITER}if True:{script}", cwd=folder, **options)


def slow_handle():
    return ds_jit.load("async_io").aio_handle(4096, 1)


@pytest.fixture
def sevens(tmp_path):
    (tmp_path / "sevens").write_bytes(b"\7" * SIZE)
    return tmp_path / "sevens"


def zeros(device="cpu", size=SIZE):
    return torch.zeros(size, dtype=torch.uint8, device=device)


def locked_zeros():
    return slow_handle().new_cpu_locked_tensor(SIZE, zeros(size=0))


@pytest.mark.linux
def test_writes_in_flight_are_finished_however_python_ends(tmp_path):
    script = """
        import atexit
        def write(name):
            global handle
            handle = slow_handle()
            handle.async_pwrite(sevens(), name)
        child = multiprocessing.get_context("fork").Process(target=write, args=["of a child"])
        torch.set_num_threads(1)
        child.start()
        child.join()
        keep_python_from_destroying_globals()
        atexit.register(lambda: handle.async_pwrite(sevens(), "at exit"))
        in_a_daemon = threading.Thread(
            target=slow_handle().sync_pwrite, args=[sevens(), "of a daemon"], daemon=True)
        in_a_daemon.start()
        while not os.path.exists("of a daemon"):
            time.sleep(0.001)
        write("of the main thread")
        raise SystemExit(3)
    """
    assert not in_process(script, tmp_path, status=3).stderr
    assert [path.read_bytes().count(7) for path in tmp_path.iterdir()] == [SIZE] * 4


@pytest.mark.linux
def test_a_write_that_is_killed_leaves_a_short_file(tmp_path):
    script = """
        handle = slow_handle()
        handle.async_pwrite(sevens(), "data")
        os.kill(os.getpid(), signal.SIGKILL)
    """
    in_process(script, tmp_path, status=-9)
    assert (tmp_path / "data").stat().st_size < SIZE


@pytest.mark.linux
def test_an_error_that_nobody_waited_for_is_logged_once_and_fails_the_process(tmp_path):
    script = """
        keep_python_from_destroying_globals()
        for fate in ("waited", "dropped", "kept"):
            os.symlink("/dev/full", fate)
            handle = slow_handle()
            handle.async_pwrite(sevens(), fate)
            if fate == "waited":
                pytest.raises(ds_jit.Error, handle.wait)
    """
    dropped, kept = in_process(script, tmp_path, status=1).stderr.splitlines()
    for line, name in ((dropped, "dropped"), (kept, "kept")):
        assert line.startswith("[ds_jit error] a transfer that was never waited for")
        assert f"of {name} (No space left" in line


@pytest.mark.linux
def test_a_lost_write_fails_its_own_process_only(tmp_path):
    script = """
        def write(divisor):
            global handle
            handle = slow_handle()
            handle.async_pwrite(sevens(), "/dev/full")
            print(1 // divisor)
        torch.set_num_threads(1)
        for divisor in (1, 0):
            child = multiprocessing.get_context("fork").Process(target=write, args=[divisor])
            child.start()
            child.join()
            assert child.exitcode == 1
    """
    result = in_process(script, tmp_path)
    assert result.stdout == "1\n"
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.linux
def test_a_lost_write_is_raised_by_the_next_read_of_its_file(tmp_path):
    script = """
        import resource
        open("data", "wb").write(bytes(8192))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        slow_handle().async_pwrite(sevens(8192), "data")
        handle, data = slow_handle(), sevens(4096)
        assert handle.sync_pwrite(data, "other") == 1
        with pytest.raises(ds_jit.Error, match="an earlier write to this file failed.*too large"):
            handle.sync_pread(data, "./data", 4096)
        assert data.eq(7).all()
    """
    assert "never waited for" in in_process(script, tmp_path).stderr


@pytest.mark.linux
def test_a_write_that_only_another_request_waited_for_is_still_lost(tmp_path):
    script = """
        keep_python_from_destroying_globals()
        handle, data = slow_handle(), sevens(8192)
        open("data", "wb").write(bytes(8192))
        handle.async_pwrite(data, "/dev/full")
        handle.async_pread(data[::2], "data")
    """
    (line,) = in_process(script, tmp_path, status=1).stderr.splitlines()
    assert "of /dev/full (No space left" in line


def test_a_dropped_handle_still_fills_its_tensors(sevens, device):
    data = zeros(device)
    slow_handle().async_pread(data, sevens)
    assert data.eq(7).all()


@pytest.mark.parametrize("other_thread", ["wait", "sync_pwrite"])
@pytest.mark.parametrize("make", [zeros, locked_zeros])
def test_wait_covers_a_read_whatever_another_thread_does(other_thread, make, sevens, tmp_path):
    handle, data, counts = slow_handle(), make(), []
    arguments = [] if other_thread == "wait" else [torch.ones(4), tmp_path / "log"]
    handle.async_pread(data, sevens)
    other = threading.Thread(
        target=lambda: counts.append(getattr(handle, other_thread)(*arguments))
    )
    other.start()
    time.sleep(0.01)
    counts.append(handle.wait())
    assert data[-1] == 7
    other.join()
    assert sum(counts) == 1 + bool(arguments), "each request is counted once"


@pytest.mark.linux
def test_a_thread_learns_of_its_own_failure_whoever_waits_first(tmp_path):
    handle, seen = slow_handle(), []

    def in_another_thread(call):
        def run():
            try:
                seen.append(call())
            except ds_jit.Error:
                seen.append("error")

        (thread := threading.Thread(target=run)).start()
        thread.join()

    handle.async_pwrite(torch.ones(4), "/dev/full")
    in_another_thread(lambda: handle.sync_pwrite(torch.ones(4), tmp_path / "log"))
    in_another_thread(handle.wait)
    in_another_thread(handle.wait)
    assert seen == [1, "error", 0]
    with pytest.raises(ds_jit.Error, match="/dev/full"):
        handle.wait()
    assert handle.wait() == 0


def test_a_buffer_that_grows_during_a_read_gets_its_data(sevens, device):
    handle, data = slow_handle(), zeros(device)
    handle.async_pread(data, sevens)
    data.resize_(4 * SIZE)
    bystander = zeros(device)
    assert handle.wait() == 1
    assert data[:SIZE].eq(7).all()
    assert not bystander.any()


def test_a_buffer_that_is_freed_during_a_read_raises(sevens, device):
    handle, data = slow_handle(), zeros(device)
    handle.async_pread(data[5:], sevens)
    data.untyped_storage().resize_(0)
    bystander = zeros(device)
    with pytest.raises(ds_jit.Error, match=r"sevens failed.*leave a buffer alone"):
        handle.wait()
    assert not bystander.any()
    with pytest.raises(ValueError, match="storage was freed"):
        handle.async_pread(data, sevens)


def test_pinned_memory_that_moves_during_a_read_raises(sevens):
    handle, data = slow_handle(), locked_zeros()
    handle.async_pread(data, sevens)
    data.share_memory_()
    with pytest.raises(ds_jit.Error, match="resized or moved"):
        handle.wait()


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["pinned", "gds"])
def test_a_resizable_buffer_that_is_freed_during_a_write_is_written(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # For cuFile's log.
    handle = ds_jit.load("gds").gds_handle(4096, 1) if kind == "gds" else slow_handle()
    place = {"device": "cuda"} if kind == "gds" else {"pin_memory": True}
    data = torch.full([SIZE], 7, dtype=torch.uint8, **place)
    handle.async_pwrite(data, "data")
    data.untyped_storage().resize_(0)
    torch.zeros(SIZE, dtype=torch.uint8, **place)
    assert handle.wait() == 1
    assert (tmp_path / "data").read_bytes().count(7) == SIZE


@pytest.mark.parametrize("make", [zeros, locked_zeros])
def test_requests_on_one_tensor_or_file_keep_their_order(make, sevens, tmp_path):
    handle, data = slow_handle(), make()
    handle.async_pread(data, sevens)
    handle.async_pwrite(data[1::2], tmp_path / "copy")
    handle.async_pread(back := zeros(size=SIZE // 2), f"{tmp_path}/../{tmp_path.name}/copy")
    assert handle.wait() == 3
    assert back.eq(7).all()


@pytest.mark.parametrize("make", [zeros, locked_zeros])
def test_autograd_learns_of_a_read(make, sevens):
    handle, weight = slow_handle(), torch.ones(1, requires_grad=True)
    data = make()[:8].view(torch.float32)
    before_a_read = (weight * data).sum()
    handle.async_pread(data, sevens)
    during_a_read = (weight * data).sum()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        before_a_read.backward()
    handle.wait()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        during_a_read.backward()


def test_a_read_into_a_result_whose_gradient_is_recorded_is_refused(sevens):
    handle, parameter = slow_handle(), torch.ones(8, requires_grad=True)
    result = 2 * parameter
    for tensor in (result, result[4:]):
        with pytest.raises(ValueError, match="autograd cannot see a read"):
            handle.sync_pread(tensor, sevens)
    assert result.eq(2).all()
    assert handle.sync_pread(parameter[4:], sevens) == 1


def test_parameters_and_inference_tensors_can_be_read_into(sevens):
    with torch.inference_mode():
        frozen = torch.zeros(8)
    handle, parameter = slow_handle(), torch.zeros(8, requires_grad=True)
    for tensor in (frozen, parameter):
        handle.async_pread(tensor, sevens)
    handle.wait()
    assert all(each.detach().view(torch.uint8).eq(7).all() for each in (frozen, parameter))


@pytest.mark.linux
def test_transfers_go_on_if_the_kernel_s_queue_fails(tmp_path):
    script = """
        import errno, faults
        faults.fail("io_getevents", errno.EIO)
        handle, data = ds_jit.load("async_io").aio_handle(4096, 8), torch.randn(100_000)
        assert handle.sync_pwrite(data, "data") == 1
        handle.sync_pread(back := torch.empty_like(data), "data")
        assert torch.equal(back, data)
    """
    in_process(script, tmp_path, env={"PYTHONPATH": SUPPORT})


@pytest.mark.linux
def test_a_signal_ends_each_kind_of_wait_and_leaves_the_handle_usable(tmp_path):
    script = f"""
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        def interrupted(call, *arguments):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            pytest.raises(KeyboardInterrupt, call, *arguments)
        handle, data = slow_handle(), sevens({4 * SIZE})
        interrupted(handle.sync_pwrite, data, "waited for")
        interrupted(handle.async_pwrite, data.clone(), "being copied")
        assert handle.wait() == 0
        handle.async_pwrite(data, "goes on")
        interrupted(handle.wait)
        assert os.path.getsize("goes on") < len(data), "wait() ended before the write"
        assert handle.wait() == 1
    """
    warnings = warnings_in(in_process(script, tmp_path))
    assert ["the file is incomplete" in each for each in warnings] == [True, True]
    whole = {path.name for path in tmp_path.iterdir() if path.stat().st_size == 4 * SIZE}
    assert whole == {"goes on"}


@pytest.mark.linux
@pytest.mark.parametrize(("handles", "descriptors"), [(8, 1024), (2, 64)])
def test_busy_handles_share_the_descriptors(handles, descriptors, tmp_path):
    script = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, ({descriptors}, {descriptors}))
        handles, data, most = [slow_handle() for _ in range({handles})], sevens(1 << 17), 0
        for request in range(100):
            for number, handle in enumerate(handles):
                handle.async_pwrite(data, f"{{number}} {{request}}")
            if {descriptors} == 1024:
                most = max(most, len(os.listdir("/proc/self/fd")))
        assert [handle.wait() for handle in handles] == [100] * {handles}
        assert most < 400, "the program needs some too"
    """
    in_process(script, tmp_path)
