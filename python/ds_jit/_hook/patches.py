"""Defines what a patch is, and lists those of torch and Triton."""


class Patch:
    """A function of the package `home`, such as "inductor.patch", and the module that it waits for.

    The function is given the module once that has run, and changes it through `patching`.
    With `around`, it is given a callable that runs the module instead.

    `needs` names what the module must define, such as "OpBuilder.load".
    `loss` says what happens without the patch, and is None if users would hardly notice.
    `guards` names the feature that would give wrong results without the patch, and so raises then.
    """

    home = "ds_jit._hook"

    # This is no dataclass because importing that module would slow `import ds_jit` down.
    def __init__(
        self,
        module: str,
        function: str,
        *,
        around: bool = False,
        needs: tuple[str, ...] = (),
        loss: str | None = None,
        guards: str | None = None,
    ) -> None:
        self.module = module
        self.function = function
        self.around = around
        self.needs = needs
        self.loss = loss or (guards and f"{guards} raises an error")
        self.guards = guards

    @property
    def library(self) -> str:
        """What messages call the patched package."""
        return self.module.partition(".")[0]

    def should_fit(self) -> bool:
        """Whether the installed release should have the module and the names that it needs."""
        return True

    def is_missed_here(self) -> bool:
        """Whether this process would suffer the loss."""
        return True


PATCHES = (
    Patch(
        "torch.utils.cpp_extension",
        "torch_extensions.patch",
        loss="torch's cpp_extension.load needs a compiler; call ds_jit.cpp_extension.load instead",
    ),
    # Without these two, Triton itself says so if it needs a compiler.
    Patch("triton", "triton_modules.patch"),
    Patch(
        "torch._inductor.async_compile",
        "inductor.follow_into_workers",
        needs=("_worker_compile_triton",),
    ),
    # Likewise for Inductor's CPU kernels. The first three need torch 2.5.
    Patch("torch._inductor.cpp_builder", "inductor_cpu.pose_as_clang"),
    Patch("torch._inductor.cpu_vec_isa", "inductor_cpu.allow_vectors"),
    Patch(
        "torch._inductor.codecache",
        "inductor_cpu.build_kernels",
        needs=("CppPythonBindingsCodeCache.load_pybinding_async",),
    ),
    Patch("torch._inductor.compile_fx", "inductor_cpu.fall_back_to_eager"),
)
