"""What `ds-jit check` runs: each kernel on random data, against its formula in float64."""

from collections.abc import Callable

from ds_jit._references import kernels, optimizers, storage

# By op: a function of the op, a device, and a kernel's name and dtypes. It raises if a result is
# wrong. An op without kernels is checked once, with no name.
CHECKS: dict[str, Callable[[str, str, str, list[str]], None]] = {
    **dict.fromkeys(["cpu_adagrad", "cpu_adam", "cpu_lion"], optimizers.check),
    **dict.fromkeys(["fused_adam", "fused_lamb", "fused_lion", "optim"], optimizers.check),
    **dict.fromkeys(["transformer_inference", "spatial_inference"], kernels.check),
    **dict.fromkeys(["quantizer", "fp_quantizer", "random_ltd"], kernels.check),
    **dict.fromkeys(["async_io", "gds", "pin_memory", "utils"], storage.check),
}
