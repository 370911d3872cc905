"""Lets torch.compile run on the CPU where Inductor has no C++ compiler, or no Python headers."""

import copy
import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ds_jit import _core
from ds_jit._errors import Error
from ds_jit._hook import patching, toolchain
from ds_jit._hook.skipped import MisfitError

_has_warned = False


@functools.cache
def is_served() -> bool:
    """Asks Inductor, which knows its own settings, and would start the compiler anyway."""
    find_compiler = getattr(
        sys.modules.get("torch._inductor.cpp_builder"), "get_cpp_compiler", None
    )
    if find_compiler is None:  # Before torch 2.5.
        return bool(toolchain.missing_for_inductor())
    try:
        compiler = find_compiler()
    except Exception as error:
        _core.log_info(f"building torch.compile's CPU kernels, since Inductor cannot: {error}")
        return True
    return toolchain.is_stand_in(compiler) or not toolchain.has_python_headers()


def _answering(answer: bool) -> Callable[..., patching.Substitute]:
    return lambda *args, **kwargs: (lambda: answer) if is_served() else None


def pose_as_clang(cpp_builder: ModuleType) -> None:
    """The code that Inductor writes depends on these."""
    for name in vars(cpp_builder).keys() & {"is_gcc", "is_msvc_cl", "is_clang"}:
        patching.intercept(cpp_builder, name, _answering(name == "is_clang"))


def allow_vectors(cpu_vec_isa: ModuleType) -> None:
    """Inductor asks the processor itself. This only tries whether the compiler can follow."""
    patching.intercept(cpu_vec_isa.VecISA, "check_build", _answering(True))


def build_kernels(codecache: ModuleType) -> None:
    if "torch._inductor.cpu_vec_isa" not in sys.modules:
        raise MisfitError("it is older than torch 2.5")
    owner = codecache.CppPythonBindingsCodeCache
    original = owner.load_pybinding_async.__func__

    @functools.wraps(original)
    def load(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        # Subclasses build whole graphs and Halide's kernels, which need libtorch.
        if cls is not owner or len(args) != 2 or kwargs.keys() - {"submit_fn"} or not is_served():
            return original(cls, *args, **kwargs)
        from ds_jit._hook import inductor_kernel

        return inductor_kernel.start_building(args[0], args[1], kwargs.get("submit_fn"))

    patching.replace(owner, "load_pybinding_async", classmethod(load))


def fall_back_to_eager(compile_fx: ModuleType) -> None:
    """Forward and backward graphs pass through the inner function one by one."""
    is_inner = "_compile_fx_inner" in vars(compile_fx)  # From torch 2.5.
    name = "_compile_fx_inner" if is_inner else "compile_fx"
    original = getattr(compile_fx, name)

    @functools.wraps(original)
    def compile_graph(graph: Any, /, *args: Any, **kwargs: Any) -> Any:
        if compile_fx.V.aot_compilation is True or not is_served():
            return original(graph, *args, **kwargs)
        nodes = copy.deepcopy(graph.graph)  # Inductor rewrites them in place.
        try:
            return original(graph, *args, **kwargs)
        except Exception as error:
            if (reason := _failure_to_build(error)) is None:
                raise
            _warn(reason)
        eager = compile_fx.torch.fx.GraphModule(graph, nodes).forward
        return compile_fx.make_boxed_func(eager) if is_inner else eager

    patching.replace(compile_fx, name, compile_graph)


def _failure_to_build(error: BaseException | None) -> BaseException | None:
    """Inductor wraps the errors that it meets in its own."""
    names = ("InvalidCxxCompiler", "CppCompileError")
    while error is not None and not isinstance(error, Error) and type(error).__name__ not in names:
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    return error


def _warn(reason: BaseException) -> None:
    global _has_warned
    lines = str(reason).splitlines() or [type(reason).__name__]
    _core.log_info(f"torch.compile cannot build a graph: {reason}")
    if not _has_warned:
        _has_warned = True
        summary = next((line for line in lines if "error:" in line), lines[0])
        _core.log_warning(
            f"torch.compile cannot build a graph for the CPU ({summary}), so such graphs run "
            "eagerly. That is slower, and otherwise the same. Install a C++ compiler to build them."
        )
