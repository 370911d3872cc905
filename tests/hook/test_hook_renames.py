"""The installed DeepSpeed still works when something that the hook relies on has changed."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from ds_jit.deepspeed.patches import FASTGEN, ONLY_ON_WINDOWS, PATCHES
from environments import ON_CPU
from support import PROGRAMS, cli, printed_json, python, run, warnings_in

pytestmark = [pytest.mark.linux, pytest.mark.xdist_group("renames")]

DECLARED = {
    (patch.module, name): patch
    for patch in (*PATCHES, *ONLY_ON_WINDOWS)
    for name in patch.needs
    if patch.since is not None
}

# The wrapped builders read these only when they are called.
READ_LATER = [("deepspeed.accelerator", "_name"), ("deepspeed.git_version_info", "installed_ops")]


@pytest.fixture(scope="module")
def findings():
    cases = json.dumps([("", ""), *DECLARED, *READ_LATER])
    return printed_json(run(sys.executable, PROGRAMS / "altered_deepspeed.py", cases, env=ON_CPU))


def warnings_of(found):
    return warnings_in(SimpleNamespace(stderr=found["stderr"]))


def test_every_patch_fits_the_unchanged_release(findings):
    found = findings[":"]
    assert (found["reason"], found["skipped"], warnings_of(found)) == (None, [], [])
    assert found["refused"] == []


@pytest.mark.parametrize(("module", "name"), DECLARED)
def test_a_renamed_name_costs_only_the_patches_that_need_it(findings, module, name):
    found, patch = findings[f"{module}:{name}"], DECLARED[module, name]
    assert found["reason"] is None
    (entry,) = (each for each in found["skipped"] if each["patch"] == patch.function)
    assert name in entry["cause"]
    assert all(name.rpartition(".")[2] in each["cause"] for each in found["skipped"])
    assert found["serves_ops"] == (patch.function != "builders.patch")
    broken = {FASTGEN} if name == "UNetPolicy.attention" else set()  # It has a folder of that name.
    assert set(found["refused"]) - broken == {patch.guards} - {None}
    is_a_loss = patch.loss is not None and "cpu" in patch.accelerators
    assert [patch.loss in line for line in warnings_of(found)] == [True] * is_a_loss


@pytest.mark.parametrize(("module", "name"), READ_LATER)
def test_a_name_that_builders_read_later_is_reported_too(findings, module, name):
    found = findings[f"{module}:{name}"]
    assert found["reason"] is None
    (entry,) = (each for each in found["skipped"] if each["patch"] == "builders.patch")
    assert name in entry["cause"]
    assert sum("builders.patch" in line for line in warnings_of(found)) == 1


def test_wrappers_leave_calls_that_they_cannot_handle_to_deepspeed():
    script = """
        import deepspeed
        from deepspeed import env_report, git_version_info
        from deepspeed.comm.torch import TorchBackend
        from deepspeed.ops.op_builder import CPUAdamBuilder, OpBuilder, CCLCommBuilder

        calls = []
        def recorded(label):
            return lambda *args, **kwargs: calls.append(label) or label
        OpBuilder.load, env_report.op_report = recorded("load"), recorded("report")
        TorchBackend.init_process_group = (
            lambda self, backend, timeout=None, init_method=None: calls.append("group")
        )
        del deepspeed.comm.comm.mpi_discovery

        import ds_jit
        from ds_jit._hook import import_watcher, skipped
        from ds_jit.deepspeed import patches
        import_watcher.watch_imports([each for each in patches.ONLY_ON_WINDOWS if each.needs])
        assert CPUAdamBuilder().load() is ds_jit.load("cpu_adam")

        nameless = CPUAdamBuilder()
        del nameless.name
        assert nameless.load() == "load"
        git_version_info.installed_ops["deepspeed_ccl_comm"] = True
        git_version_info.accelerator_name = "cpu"
        del git_version_info.torch_info
        assert CCLCommBuilder().load() == "load"
        del env_report.ALL_OPS
        assert env_report.op_report() == "report"
        TorchBackend.init_process_group(None, "gloo")

        assert calls == ["load", "load", "report", "group"]
        assert [each["patch"] for each in skipped.so_far()] == [
            "communication.allow_lone_rank",
            "builders.patch",
            "ds_report.patch",
            "communication.skip_store_server",
        ]
    """
    assert len(warnings_in(python(script, env=ON_CPU))) == 3


def test_report_lists_a_renamed_function_and_a_moved_module(tmp_path):
    installed, copy = Path(find_spec("deepspeed").origin).parent, tmp_path / "deepspeed"
    run("cp", "--recursive", "--symbolic-link", installed, copy)
    (copy / "env_report.py").rename(copy / "environment_report.py")
    source = (copy / "comm/comm.py").read_text()
    (copy / "comm/comm.py").unlink()
    (copy / "comm/comm.py").write_text(source.replace("mpi_discovery", "ask_mpi") + "print('hi')")
    result = cli("report", "--json", env={**ON_CPU, "PYTHONPATH": tmp_path})
    patches = json.loads(result.stdout)["patches"]
    assert patches["reason"] is None
    assert {each["patch"]: each["cause"] for each in patches["skipped"]} == {
        "communication.allow_lone_rank": "deepspeed.comm.comm has no mpi_discovery",
        "ds_report.patch": "there is no module deepspeed.env_report",
    }
