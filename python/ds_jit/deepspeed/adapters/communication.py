"""Lets DeepSpeed start its process group with no launcher, MPI or compiler."""

import os
from types import ModuleType
from typing import Any

from ds_jit._hook import patching
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.conflicts import is_within
from ds_jit.deepspeed.ops import toolchain

# How torchrun, Open MPI, MPICH, MVAPICH and srun tell a process the size of its job.
_JOB_SIZES = (
    "WORLD_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
)

# With port 0 the system picks a free one, so several such jobs can share a machine.
LOOPBACK = {
    "RANK": "0",
    "LOCAL_RANK": "0",
    "WORLD_SIZE": "1",
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": "0",
}


def allow_lone_rank(comm: ModuleType) -> None:
    """Lets a script run as one rank with no launcher. DeepSpeed would ask MPI, and fail without."""

    def choose(*_: object, **__: object) -> patching.Substitute:
        if supported_accelerator() and _is_alone() and not _has_mpi():
            return lambda: os.environ.update(LOOPBACK)
        return None

    patching.intercept(comm, "mpi_discovery", choose)


def adapt_to_windows(_: ModuleType) -> None:
    """Avoids NCCL and libuv, which torch lacks on Windows. torch 2.4 to 2.7 default to libuv."""
    if not supported_accelerator():
        return
    import torch
    from deepspeed.accelerator import get_accelerator

    if get_accelerator().communication_backend_name() == "nccl":  # Before DeepSpeed 0.14.5.
        patching.replace(get_accelerator(), "_communication_backend_name", "gloo")
    if is_within(torch.__version__, "2.4", "2.8"):
        os.environ.setdefault("USE_LIBUV", "0")


def skip_store_server(module: ModuleType) -> None:
    """Gives a lone rank an in-memory store, since torch's TCP store depends on the network."""

    # DeepSpeed's own method runs next, and accepts a group that has already started.
    def start_in_memory(
        self: object, backend: str, timeout: Any, init_method: str | None, *_: object, **__: object
    ) -> None:
        import torch.distributed

        from ds_jit.deepspeed.adapters.lone_store import STORES, LoneStore

        if not init_method and _has_one_rank() and not torch.distributed.is_initialized():
            STORES.append(LoneStore())
            torch.distributed.init_process_group(
                backend, timeout=timeout, store=STORES[-1], rank=0, world_size=1
            )

    patching.intercept(module.TorchBackend, "init_process_group", start_in_memory)


def skip_shared_memory(backend: ModuleType) -> None:
    """Skips the shared-memory op for one rank."""

    def choose(*_: object, **__: object) -> patching.Substitute:
        return _build_nothing if _has_one_rank() else None

    patching.intercept(backend, "build_shm_op", choose)


def skip_oneccl(backend: ModuleType) -> None:
    """Makes DeepSpeed use torch.distributed instead of building oneCCL, which may fail."""

    def choose(*_: object, **__: object) -> patching.Substitute:
        accelerator = supported_accelerator()
        ours = accelerator and not toolchain.has_usable_prebuilt("deepspeed_ccl_comm", accelerator)
        return _build_nothing if ours else None

    patching.intercept(backend, "build_ccl_op", choose)


def _build_nothing() -> None:
    """DeepSpeed's `build_*_op` functions return None for an op that is unavailable."""


def _has_one_rank() -> bool:
    return os.environ.get("WORLD_SIZE") == "1" and supported_accelerator() is not None


def _is_alone() -> bool:
    sizes = [os.environ.get(variable, "1") for variable in _JOB_SIZES]
    ranks = [os.environ.get(variable, "0") for variable in ("RANK", "LOCAL_RANK", "PMIX_RANK")]
    return set(sizes) == {"1"} and set(ranks) <= {"0", "-1"}


def _has_mpi() -> bool:
    try:
        from mpi4py import MPI  # noqa: F401
    except (ImportError, RuntimeError):  # The latter if mpi4py finds no MPI library.
        return False
    return True
