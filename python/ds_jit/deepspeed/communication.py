"""Lets DeepSpeed start its process group with no launcher, MPI or compiler."""

import functools
import os
from types import ModuleType
from typing import Any

from ds_jit.deepspeed import toolchain
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.conflicts import is_within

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
    """Without a launcher's variables DeepSpeed asks MPI, and fails if there is none."""
    ask_mpi = comm.mpi_discovery

    @functools.wraps(ask_mpi)
    def discover(*args: Any, **kwargs: Any) -> None:
        if supported_accelerator() and _is_alone() and not _has_mpi():
            os.environ.update(LOOPBACK)
        else:
            ask_mpi(*args, **kwargs)

    comm.mpi_discovery = discover  # type: ignore[attr-defined]


def suit_windows(_: ModuleType) -> None:
    """torch has no NCCL there, and from 2.4 to 2.7 it asks by default for a libuv that it lacks."""
    if os.name != "nt" or not supported_accelerator():
        return
    import torch
    from deepspeed.accelerator import get_accelerator

    if get_accelerator().communication_backend_name() == "nccl":  # Before DeepSpeed 0.14.5.
        get_accelerator()._communication_backend_name = "gloo"
    if is_within(torch.__version__, "2.4", "2.8"):
        os.environ.setdefault("USE_LIBUV", "0")


def spare_lone_rank(backend: ModuleType) -> None:
    _skip_shared_memory(backend)
    if os.name == "nt":
        _skip_store_server(backend.TorchBackend)


def _skip_store_server(backend_class: Any) -> None:
    """torch's TCP store is the part of its start-up that depends on the machine's network."""
    start = backend_class.init_process_group

    @functools.wraps(start)
    def start_in_memory(
        self: object, backend: str, timeout: Any, init_method: str | None, *args: Any
    ) -> None:
        import torch.distributed

        from ds_jit.deepspeed.lone_store import STORES, LoneStore

        alone = not init_method and os.environ.get("WORLD_SIZE") == "1" and supported_accelerator()
        if alone and not torch.distributed.is_initialized():
            STORES.append(LoneStore())
            torch.distributed.init_process_group(
                backend, timeout=timeout, store=STORES[-1], rank=0, world_size=1
            )
        start(self, backend, timeout, init_method, *args)

    backend_class.init_process_group = start_in_memory


def _skip_shared_memory(backend: ModuleType) -> None:
    """One rank has nobody to share memory with, so it skips half a minute of building."""
    build = getattr(backend, "build_shm_op", None)
    if build is None:
        return

    @functools.wraps(build)
    def build_if_useful() -> object:
        return None if os.environ.get("WORLD_SIZE") == "1" and supported_accelerator() else build()

    backend.build_shm_op = build_if_useful  # type: ignore[attr-defined]


def skip_oneccl(backend: ModuleType) -> None:
    """Given no op, DeepSpeed uses torch.distributed. It would not survive a failed build."""
    build = backend.build_ccl_op

    @functools.wraps(build)
    def load_if_prebuilt() -> object:
        accelerator = supported_accelerator()
        ours = accelerator and not toolchain.has_usable_prebuilt("deepspeed_ccl_comm", accelerator)
        return None if ours else build()

    backend.build_ccl_op = load_if_prebuilt  # type: ignore[attr-defined]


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
