"""The async_io, gds, pin_memory and utils ops, on real files."""

import ctypes
import mmap
import os
import random
import threading

import numpy
import pytest
import torch

import ds_jit
from support import own_mounts, python, run, warnings_in

MIB = 1 << 20


def noise(count, device="cpu"):
    return torch.randint(256, (count,), dtype=torch.uint8, device=device)


def bytes_of(tensor):
    return tensor.cpu().numpy().tobytes()


def new_handle(*arguments, **options):
    return ds_jit.load("async_io").aio_handle(*arguments, **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "données 0.swp"


@pytest.mark.parametrize(
    "kind",
    ["plain", "locked", *(pytest.param(each, marks=pytest.mark.gpu) for each in ("cuda", "gds"))],
)
def test_random_sizes_offsets_and_threads_round_trip(kind, path, monkeypatch):
    monkeypatch.chdir(path.parent)  # For cuFile's log.
    dice, model = random.Random(0), bytearray(3 * MIB)
    path.write_bytes(model)
    make = ds_jit.load("gds").gds_handle if kind == "gds" else new_handle
    for _ in range(25):
        block = dice.choice([1, 4096, 100_000, MIB])
        handle = make(block, dice.randint(1, 9), False, True, dice.randint(1, 5))
        whole = noise(2 * MIB, "cuda" if kind in ("cuda", "gds") else "cpu")
        if kind == "locked":
            whole = handle.new_cpu_locked_tensor(len(whole), whole).copy_(whole)
        if kind == "gds":
            assert handle.pin_device_tensor(whole)
        size, offset, skew = (
            dice.choice([0, 1, 4095, 4096, 4097, MIB, dice.randrange(MIB)]) for _ in range(3)
        )
        data = whole[skew : skew + size]
        model[offset : offset + size] = bytes_of(data)
        assert handle.sync_pwrite(data, str(path), offset) == 1
        assert path.read_bytes() == model
        assert handle.async_pread(data.zero_(), path, file_offset=skew) == 0
        assert handle.wait() == 1
        assert bytes_of(data) == model[skew : skew + size]
        assert handle.free_cpu_locked_tensor(whole) == (kind == "locked")
        assert kind != "gds" or handle.unpin_device_tensor(whole)


@pytest.mark.gpu
@pytest.mark.linux
def test_cufile_itself_moves_the_bytes(tmp_path):
    """cuFile declines a disk that udev does not describe, so in a container the test does."""
    disk = tmp_path.stat().st_dev
    describe = f"""mount -t tmpfs tmpfs /run && mkdir -p /run/udev/data &&
        printf 'E:ID_FS_USAGE=filesystem\\nE:ID_FS_TYPE=%s\\n' "$(findmnt -no FSTYPE -T .)" \\
        > /run/udev/data/b{os.major(disk)}:{os.minor(disk)} && exec "$@" """
    script = """
        import ds_jit, torch
        handle, example = ds_jit.load("gds").gds_handle(intra_op_parallelism=3), torch.empty(0)
        data = handle.new_pinned_device_tensor(10**7, example).normal_()
        handle.async_pwrite(data[5:], "data", 20)
        handle.async_pwrite(data[:5], "data")
        handle.async_pread(back := torch.empty_like(data), "data")
        assert handle.wait() == 3 and handle.free_pinned_device_tensor(data)
        assert torch.equal(back, data)
        assert open("data", "rb").read() == data.cpu().numpy().tobytes()
    """
    under = [] if os.path.exists("/run/udev/data") else [*own_mounts(), "sh", "-c", describe, "sh"]
    warnings = warnings_in(python(script, under=under, cwd=tmp_path))
    assert not warnings, (tmp_path / "cufile.log").read_text()


def test_every_release_s_calls_and_counts(path):
    op, data = ds_jit.load("async_io"), torch.randn(5000)
    handle = op.aio_handle(block_size=8192, queue_depth=3, single_submit=True, num_threads=2)
    assert (handle.get_block_size(), handle.get_queue_depth()) == (8192, 3)
    assert (handle.get_single_submit(), handle.get_overlap_events()) == (True, False)
    assert handle.get_thread_count() == handle.get_intra_op_parallelism() == 2
    assert new_handle(intra_op_parallelism=4).get_alignment() == 2048

    assert handle.wait() == 0
    assert [handle.async_pwrite(data, path), handle.pwrite(data, path, False, True, 8)] == [0, 0]
    assert handle.pwrite(data, path, True, False) == 3
    assert (
        handle.write(data, path, True) == op.aio_write(data, path, 4096, 2, False, False, True) == 0
    )
    readers = [
        lambda into: handle.read(into, path, True),
        lambda into: handle.pread(into, path, False, False) - 1,
        lambda into: op.aio_read(into, path, 4096, 2, False, False, True),
        lambda into: op.deepspeed_memcpy(into, data),
    ]
    for read in readers:
        into = torch.zeros_like(data)
        assert read(into) == 0
        assert torch.equal(into, data)


def test_a_descriptor_stays_open(path):
    handle, data = new_handle(), noise(10_000)
    descriptor = os.open(path, os.O_CREAT | os.O_WRONLY | getattr(os, "O_DIRECT", 0))
    handle.async_pwrite(data, descriptor, 512)
    handle.async_pwrite(buffer=data[:512], fd=descriptor)
    assert handle.wait() == 2
    os.close(descriptor)
    assert path.read_bytes() == bytes_of(data[:512]) + bytes_of(data)


def test_any_dtype_and_strides(path, device):
    handle = new_handle()
    for dtype in (torch.bfloat16, torch.complex64, torch.float8_e5m2, torch.bool):
        data = torch.randn(70, 90, device=device).to(dtype).requires_grad_(dtype.is_complex)
        into = torch.zeros(90, 70, device=device).to(dtype)
        handle.sync_pwrite(data.T, path)
        handle.sync_pread(into, path)
        handle.sync_pread((strided := torch.zeros(70, 90, device=device).to(dtype)).T, path)
        assert torch.equal(into.cfloat(), data.T.cfloat())
        assert torch.equal(strided.cfloat(), data.cfloat())


def test_a_tensor_may_change_or_go_once_its_write_is_submitted(path, device):
    handle, data = new_handle(65536, 2), noise(8 * MIB, device)
    for number in range(3):
        temporary = data + number
        handle.async_pwrite(temporary, path, number * len(data))
        temporary.zero_()
        temporary.data = temporary.new_empty(0)
    del handle  # It finishes first.
    assert path.read_bytes() == b"".join(bytes_of(data + number) for number in range(3))


def test_more_requests_than_open_files_from_several_threads(tmp_path):
    handle, data, counts = new_handle(), noise(100), []

    def write(name):
        for number in range(400):
            handle.async_pwrite(data, tmp_path / name, 100 * number)
        counts.append(handle.wait())

    threads = [threading.Thread(target=write, args=[name]) for name in "abc"]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert sum(counts) == 1200
    assert {(tmp_path / name).read_bytes() for name in "abc"} == {bytes_of(data) * 400}


def test_a_missing_or_short_file_raises_and_is_not_counted(path):
    handle, data = new_handle(), noise(MIB)
    before = data.clone()
    with pytest.raises(ds_jit.Error, match=path.name):
        handle.async_pread(data, path)
    with pytest.raises(ds_jit.Error, match=r"cannot write .*absent"):
        handle.async_pwrite(data, path.parent / "absent" / "file")
    path.write_bytes(bytes(MIB))
    with pytest.raises(ds_jit.Error, match=rf"{path.name} \(the file has only {MIB} bytes"):
        handle.async_pread(data, path, 1)
    assert handle.wait() == 0
    assert torch.equal(data, before)


@pytest.mark.linux
def test_a_file_that_shrinks_during_a_read_raises_at_wait(path):
    handle, data = new_handle(4096, 1), noise(64 * MIB)
    path.write_bytes(bytes_of(data))
    handle.async_pread(data, path)
    os.truncate(path, 5000)
    with pytest.raises(ds_jit.Error, match=rf"{path.name} \(the file ends before"):
        handle.wait()
    assert handle.sync_pread(data[:5000], path) == 1


@pytest.mark.linux
def test_a_full_disk_raises_and_a_file_system_without_direct_io_works(tmp_path):
    mounts = 'mount -t tmpfs -o size=1m full full && mount -t ramfs plain plain && exec "$@"'
    for name in ("full", "plain"):
        (tmp_path / name).mkdir()
    script = """
        import os, ds_jit, pytest, torch
        handle, data = ds_jit.load("async_io").aio_handle(), torch.randn(1 << 19)
        with pytest.raises(ds_jit.Error, match=r"full/a \\(No space left.*free some space"):
            handle.sync_pwrite(data, "full/a")
        assert handle.sync_pwrite(data, "plain/a") == 1
        with pytest.raises(OSError):
            os.open("plain/a", os.O_RDONLY | os.O_DIRECT)
        handle.sync_pread(back := torch.empty_like(data), "plain/a")
        assert torch.equal(back, data)

        if os.fork() == 0:
            with pytest.raises(ds_jit.Error, match="make a new handle"):
                handle.sync_pread(back, "plain/a")
            del handle
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """
    python(script, under=[*own_mounts(), "sh", "-c", mounts, "sh"], cwd=tmp_path)


@pytest.mark.linux
def test_aligned_transfers_bypass_the_page_cache(path):
    handle = new_handle()
    data = handle.new_cpu_locked_tensor(MIB, noise(1))
    handle.sync_pwrite(data, path)
    handle.free_cpu_locked_tensor(data)
    # A read, even one that does not wait, starts to fill the cache and may see the result.
    pages = numpy.memmap(path, mode="r")
    resident = (ctypes.c_ubyte * (MIB // mmap.PAGESIZE))()
    assert ctypes.CDLL(None).mincore(ctypes.c_void_p(pages.ctypes.data), MIB, resident) == 0
    file_system = run("stat", "-f", "-c", "%T", path).stdout.strip()
    if file_system in ("tmpfs", "ramfs", "zfs"):
        pytest.skip("this file system has no direct transfers")
    cached = sum(page & 1 for page in resident)
    assert cached == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda path: new_handle(0), ValueError, "block_size is 0"),
        (lambda path: new_handle(queue_depth=10**6), ValueError, "from 1 to 65536"),
        (lambda path: new_handle(intra_op_parallelism=0), ValueError, "intra_op_parallelism is 0"),
        (lambda path: new_handle().sync_pwrite(noise(1), path, -1), ValueError, "file_offset"),
        (lambda path: new_handle().sync_pwrite(b"1", path), TypeError, "pass a torch.Tensor"),
        (lambda path: new_handle().sync_pwrite(noise(1, "meta"), path), ValueError, "meta"),
        (lambda path: new_handle().sync_pwrite(noise(1), 987), (ValueError, OSError), "file"),
        (lambda path: new_handle().new_cpu_locked_tensor(-1, noise(1)), ValueError, "num_elem"),
        (
            lambda path: new_handle().new_cpu_locked_tensor(2**60, noise(1)),
            ds_jit.Error,
            "allocate",
        ),
    ],
)
def test_bad_arguments_create_no_file(call, error, message, path):
    with pytest.raises(error, match=message):
        call(path)
    assert not path.exists()


def test_locked_tensors_belong_to_the_process():
    pins, handle = ds_jit.load("pin_memory").pin_handle(), new_handle()
    tensor = pins.new_cpu_locked_tensor(5000, torch.empty(0, dtype=torch.bfloat16)).fill_(3)
    assert (tensor.dtype, tensor.shape, tensor.data_ptr() % 4096) == (torch.bfloat16, (5000,), 0)
    assert handle.is_pinned(tensor[7:])
    assert not handle.is_pinned(tensor.clone())
    assert not pins.free_cpu_locked_tensor(tensor[7:])
    assert pins.free_cpu_locked_tensor_by_ptr(tensor.data_ptr())
    assert not handle.is_pinned(tensor)
    assert not handle.free_cpu_locked_tensor(tensor)
    assert (tensor == 3).all(), "the memory lasts as long as the tensor"
    assert pins.new_cpu_locked_tensor(0, tensor).shape == (0,)
    assert not hasattr(ds_jit.load("pin_memory"), "__file__")


@pytest.mark.linux
def test_locked_tensors_are_locked_until_they_are_freed():
    def locked_kib():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmLck"))

    pins, before = ds_jit.load("pin_memory").pin_handle(), locked_kib()
    tensor = pins.new_cpu_locked_tensor(32 << 10, noise(1))
    assert locked_kib() == before + 32
    pins.free_cpu_locked_tensor(tensor)
    assert locked_kib() == before


def test_byte_casts_are_aliases(device):
    cast = ds_jit.load("utils").cast_to_byte_tensor
    matrix, scalar = torch.ones(3, 5, device=device), torch.tensor(2, device=device)
    tiny = noise(1).view(1, 1)
    assert cast(tiny) is tiny
    aliases = cast([matrix, scalar])
    assert [bytes_of(each) for each in aliases] == [bytes_of(matrix), bytes_of(scalar)]
    aliases[0].zero_()
    assert not matrix.any()


def test_report_says_why_there_is_no_gds(monkeypatch):
    from ds_jit import _installation, _machine

    monkeypatch.setattr(_installation, "library_folders", lambda wheel: [])
    monkeypatch.setattr(_machine, "why_no_gpu", lambda: None)
    assert "no cuFile" in ds_jit.available("gds").reason
    assert ds_jit.available("async_io")
