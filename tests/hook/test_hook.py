"""What DeepSpeed's builders answer once ds_jit is imported."""

import sys

import pytest

from environments import ON_CPU
from support import (
    PROGRAMS,
    assert_quiet_probes,
    printed_json,
    python,
    run,
    warnings_in,
    without_toolchain,
)

INITIALIZE = """
    import ds_jit, deepspeed, torch
    deepspeed.init_distributed()
    print("ranks", torch.distributed.get_world_size())
"""
NO_MPI = "import sys; sys.modules['mpi4py'] = None\nif True:"


@pytest.mark.parametrize(
    "imports",
    [
        "import ds_jit, deepspeed",
        "import deepspeed; deepspeed.ops.__compatible_ops__; import ds_jit",
    ],
    ids=["before", "after"],
)
def test_builders_without_a_toolchain(imports):
    script = f"""
        {imports}
        import pytest
        from deepspeed.ops.op_builder import CPUAdamBuilder, FusedAdamBuilder, ShareMemCommBuilder
        from deepspeed.ops.op_builder import ReflowCPUAdamBuilder as Reflow
        from deepspeed.ops.op_builder.dc import DeepCompileBuilder
        compatible = deepspeed.ops.__compatible_ops__
        for builder in (CPUAdamBuilder(), FusedAdamBuilder(), Reflow(), ShareMemCommBuilder()):
            assert builder.load() is ds_jit.load(builder.NAME)
            assert builder.is_compatible() is compatible[builder.NAME] is True
        assert compatible["async_io"] and compatible["utils"]
        assert not compatible["deepspeed_ccl_comm"]
        with pytest.raises(ds_jit.UnavailableError, match="dc op: .* a C.. compiler, ninja"):
            DeepCompileBuilder().load()
    """
    python(script, under=without_toolchain(), env=ON_CPU)


def test_stale_answers_are_corrected_without_probing_twice():
    script = """
        import ds_jit, deepspeed
        from deepspeed.ops.op_builder.all_ops import ALL_OPS
        from ds_jit.deepspeed.ops import builders, route

        asked, why_not_provided = [], route.why_not_provided
        route.why_not_provided = lambda *call: asked.append(call[0]) or why_not_provided(*call)
        assert ALL_OPS["cpu_adam"].is_compatible()
        answers = deepspeed.ops.__compatible_ops__ = {"cpu_adam": False, "fused_adam": False}
        builders.refresh_probes(deepspeed.ops)
        assert answers["cpu_adam"] is answers["fused_adam"] is True
        assert asked.count("cpu_adam") == asked.count("fused_adam") == 1
    """
    python(script, env=ON_CPU)


def test_the_hook_leaves_the_rest_to_deepspeed(tmp_path):
    for tool in ("c++", "ninja"):
        (tmp_path / tool).touch(0o755)
    script = """
        import ds_jit, deepspeed, torch
        from deepspeed.accelerator import get_accelerator
        from deepspeed.ops.op_builder import CPUAdamBuilder, OpBuilder
        from deepspeed.ops.op_builder.dc import DeepCompileBuilder
        OpBuilder.jit_load = lambda self, verbose=True: "built by DeepSpeed"

        assert DeepCompileBuilder().load() == "built by DeepSpeed"

        class AnotherPackagesBuilder(CPUAdamBuilder):
            pass
        assert AnotherPackagesBuilder().load() == "built by DeepSpeed"

        assert CPUAdamBuilder().load() is ds_jit.load("cpu_adam")
        torch.version.hip = "6.2"
        assert CPUAdamBuilder().load() == "built by DeepSpeed"
        torch.version.hip, get_accelerator()._name = None, "xpu"
        assert CPUAdamBuilder().load() == "built by DeepSpeed"
    """
    python(script, env={**ON_CPU, "PATH": tmp_path})


def test_evoformer_needs_no_cutlass_unless_the_gpu_is_too_old_for_ds_jit(tmp_path):
    for tool in ("c++", "ninja"):
        (tmp_path / tool).touch(0o755)
    script = """
        import ds_jit, deepspeed, pytest, torch
        from deepspeed.accelerator import get_accelerator
        from deepspeed.ops.op_builder.builder import OpBuilder
        from deepspeed.ops.op_builder.evoformer_attn import EvoformerAttnBuilder
        get_accelerator()._name, ds_jit._machine.why_no_gpu = "cuda", lambda: None

        torch.cuda.get_device_capability = lambda: (8, 0)
        assert EvoformerAttnBuilder().is_compatible()
        assert EvoformerAttnBuilder().load() is ds_jit.load("evoformer_attn")

        torch.cuda.get_device_capability = lambda: (7, 5)
        with pytest.raises(ds_jit.UnavailableError, match="capability 8.0, not 7.5.*CUTLASS"):
            EvoformerAttnBuilder().load()
        OpBuilder.jit_load = lambda self, verbose=True: "built by DeepSpeed"
        assert EvoformerAttnBuilder().load() == "built by DeepSpeed"
    """
    python(script, env={**ON_CPU, "PATH": tmp_path, "CUTLASS_PATH": None})


@pytest.mark.parametrize(("value", "hooked"), [("1", False), ("True ", False), ("0", True)])
def test_the_switch(value, hooked):
    script = "import sys, ds_jit; print(any('ds_jit' in repr(finder) for finder in sys.meta_path))"
    assert python(script, env={"DS_JIT_DISABLE": value}).stdout.strip() == str(hooked)


def test_a_plain_script_is_one_rank_and_builds_nothing(tmp_path):
    result = python(NO_MPI + INITIALIZE, env={**ON_CPU, "TORCH_EXTENSIONS_DIR": tmp_path})
    assert "ranks 1" in result.stdout
    assert not list(tmp_path.iterdir())


def test_one_rank_of_an_mpi_job_is_not_mistaken_for_a_whole_job():
    result = python(NO_MPI + INITIALIZE, env={**ON_CPU, "OMPI_COMM_WORLD_SIZE": "4"}, status=1)
    assert "mpi4py" in result.stderr


def test_probes_start_no_compiler_and_print_nothing():
    assert_quiet_probes(run(sys.executable, PROGRAMS / "probe.py"))


@pytest.mark.gpu
def test_a_child_forked_after_the_imports_can_use_cuda():
    result = run(*without_toolchain(), sys.executable, PROGRAMS / "probe.py", "--fork")
    assert printed_json(result)["child"] == 0


@pytest.mark.parametrize("order", [[], ["--late"]], ids=["before", "after"])
def test_deepspeeds_compiled_functions_run_eagerly_only_on_the_cpu(device, order, tmp_path):
    env = {**(ON_CPU if device == "cpu" else {}), "TORCHINDUCTOR_CACHE_DIR": tmp_path}
    program = [sys.executable, PROGRAMS / "compiled_functions.py", *order]
    warned = warnings_in(run(*without_toolchain(), *program, env=env))
    assert ["run eagerly" in each for each in warned] == ([True] if device == "cpu" else [])


def test_with_a_toolchain_they_are_left_alone(tmp_path):
    (tmp_path / "g++").touch(0o755)
    script = """
        import ds_jit
        from deepspeed.runtime.zero.muon.original_muon import muon_update
        assert hasattr(muon_update, "_torchdynamo_orig_callable")
    """
    python(script, env={**ON_CPU, "PATH": tmp_path, "CXX": None})


def test_oneccl_is_never_built():
    script = """
        import ds_jit
        from deepspeed.comm.ccl import CCLBackend
        from deepspeed.ops.op_builder import OpBuilder
        OpBuilder.jit_load = None
        assert not CCLBackend().is_initialized()
    """
    python(script, env=ON_CPU)


def test_a_wheel_prebuilt_for_another_torch_still_works():
    script = """
        import ds_jit, pytest
        from deepspeed import git_version_info as built
        from deepspeed.ops.op_builder import CCLCommBuilder, CPUAdamBuilder
        built.installed_ops.update(cpu_adam=1, deepspeed_ccl_comm=1)
        built.accelerator_name, built.torch_info["version"] = "cpu", "1.13"
        assert CPUAdamBuilder().load() is ds_jit.load("cpu_adam")
        assert not CCLCommBuilder().is_compatible()
        with pytest.raises(ds_jit.UnavailableError, match="prebuilt one is for torch 1.13"):
            CCLCommBuilder().load()
    """
    python(script, env=ON_CPU)


def test_a_mistyped_variable_is_named_by_the_op_and_is_no_misfit():
    script = """
        import ds_jit, deepspeed, pytest, torch
        weight = torch.ones(4, requires_grad=True)
        weight.grad = torch.ones(4)
        with pytest.raises(ValueError, match="DS_JIT_COMPILE=sometimes"):
            deepspeed.ops.adam.FusedAdam([weight]).step()
    """
    assert not warnings_in(python(script, env={**ON_CPU, "DS_JIT_COMPILE": "sometimes"}))
