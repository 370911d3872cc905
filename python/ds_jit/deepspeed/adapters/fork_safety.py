"""Keeps `import deepspeed` from starting CUDA, after which a forked child could not use it."""

import contextlib
from collections.abc import Callable, Iterator

from ds_jit import _core
from ds_jit._environment import temporary_variable
from ds_jit._errors import UnavailableError

_ASK_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"


def run_without_starting_cuda(import_deepspeed: Callable[[], None]) -> None:
    if not _driver_suits_torch():
        import_deepspeed()
        return
    with temporary_variable(_ASK_NVML, "1"):
        import_deepspeed()


@contextlib.contextmanager
def without_asking_the_gpu_about_triton() -> Iterator[None]:
    """Skips DeepSpeed's check of the GPU's support for Triton, which would initialise CUDA.

    The check only decides whether to import the Triton layers, and that is harmless on any GPU.
    """
    import torch
    from deepspeed.accelerator import get_accelerator

    accelerator = get_accelerator()
    if accelerator._name == "cuda" and not torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        accelerator.is_triton_supported = torch.cuda.is_available
    try:
        yield
    finally:
        vars(accelerator).pop("is_triton_supported", None)


def _driver_suits_torch() -> bool:
    """Whether the driver is new enough for torch. If not, NVML counts GPUs that CUDA cannot use."""
    try:
        driver = _core.driver_version()
        import torch
    except (UnavailableError, ImportError):
        return False
    needed = torch.version.cuda
    return bool(needed) and int(driver.partition(".")[0]) >= int(str(needed).partition(".")[0])
