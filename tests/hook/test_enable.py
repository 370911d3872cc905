"""`ds-jit enable`: the hook in processes whose scripts never mention ds_jit."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

import ds_jit
from environments import Environment, free_port
from support import PROGRAMS, assert_matches_torch, own_mounts, printed_json, run

HOOKED = """
    import importlib.util, sys
    assert not {"ds_jit", "torch"} & set(sys.modules)
    assert importlib.util.find_spec("deepspeed") and "torch" not in sys.modules
    print("ds_jit" in sys.modules)
"""


@pytest.fixture
def environment(tmp_path):
    return Environment.borrowing(tmp_path / "an énv")


def test_enabling_and_disabling_can_each_be_repeated(environment):
    before = sorted(environment.packages.iterdir())
    for command, enabled in [("enable", True)] * 2 + [("disable", False)] * 2:
        assert json.loads(environment.cli(command, "--json").stdout)["enabled"] is enabled
        assert environment.script(HOOKED).stdout.strip() == str(enabled)
    assert sorted(environment.packages.iterdir()) == before


def test_it_is_inert_once_ds_jit_is_gone(environment):
    environment.cli("enable")
    (environment.packages / "borrowed.pth").unlink()
    (environment.packages / "deepspeed.py").write_text("print('DeepSpeed alone')")
    result = run(environment.python, "-c", "import deepspeed")
    assert (result.stdout, result.stderr) == ("DeepSpeed alone\n", "")


def test_a_broken_ds_jit_costs_one_warning(environment):
    environment.cli("enable")
    (environment.packages / "ds_jit.py").write_text("raise OSError('a damaged file')")
    (environment.packages / "deepspeed.py").write_text("print('DeepSpeed alone')")
    script = "import importlib.util; importlib.util.find_spec('deepspeed'); import deepspeed"
    result = run(environment.python, "-W", "error", "-c", script)
    assert result.stdout == "DeepSpeed alone\n"
    (warning,) = result.stderr.splitlines()
    assert "a damaged file" in warning
    assert "ds_jit_enabled.pth" in warning


def test_a_read_only_environment_is_named(environment):
    remount = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    command = ["sh", "-c", remount, environment.root, environment.python, "-m", "ds_jit", "enable"]
    message = run(*own_mounts(), *command, status=1).stderr
    assert "Read-only file system" in message
    assert "import ds_jit" in message


class EmbeddedPython:
    """As in Windows' embedded one, a ._pth file lists its path, and `site` never runs."""

    def __init__(self, home):
        self.packages = home / f"lib/python3.{sys.version_info.minor}/site-packages"
        self.packages.mkdir(parents=True)
        self.python = shutil.copy(Path(sys.executable).resolve(), home / "python")
        library = Path(sysconfig.get_path("stdlib"))
        folders = [
            library,
            library / "lib-dynload",
            self.packages,
            Path(ds_jit.__file__).parents[1],
        ]
        self.path_file = home / "python._pth"
        self.path_file.write_text("".join(f"{folder}\n" for folder in folders))

    def cli(self, *arguments, **options):
        return run(self.python, "-m", "ds_jit", *arguments, **options)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="only Windows reads ._pth files before 3.11")
def test_a_python_that_ignores_pth_files_is_refused_with_a_remedy_that_works(tmp_path):
    embedded = EmbeddedPython(tmp_path)
    message = embedded.cli("enable", status=1).stderr
    assert f"add the line `import site` to {embedded.path_file}" in message
    assert not list(embedded.packages.iterdir())

    left_over = embedded.packages / "ds_jit_enabled.pth"
    left_over.write_text("# From an older release.\n")
    embedded.cli("enable", status=1)
    assert left_over.read_text() == "# From an older release.\n"
    state = "from ds_jit._cli import report; print(report._hook_state())"
    assert run(embedded.python, "-c", state).stdout == "ineffective\n"

    embedded.path_file.write_text(embedded.path_file.read_text() + "import site\n")
    embedded.cli("enable")
    assert run(embedded.python, "-c", state).stdout == "enabled\n"


def test_a_ds_jit_that_only_this_process_can_import_is_refused(environment):
    (environment.packages / "borrowed.pth").unlink()
    beside_ds_jit = Path(ds_jit.__file__).parents[1]
    options = {"cwd": beside_ds_jit, "env": {"PYTHONPATH": None}, "status": 1}
    message = run(environment.python, "-m", "ds_jit", "enable", **options).stderr
    assert "a new process cannot import ds_jit" in message
    assert not list(environment.packages.glob("*.pth"))


def test_accelerate_launch_needs_no_edited_script(environment, device):
    environment.cli("enable")
    launcher = ["-m", "accelerate.commands.launch", "--use_deepspeed", "--num_processes=1"]
    launcher += [f"--main_process_port={free_port()}"]
    result = environment.run(
        *launcher, PROGRAMS / "train.py", "--no-import", "--offload", device=device
    )
    assert_matches_torch(result, "adam_cpu.cpp")


def test_a_spawned_worker_is_hooked_too(environment, tmp_path):
    environment.cli("enable")
    (tmp_path / "spawn.py").write_text(
        "import json, multiprocessing\n"
        "def work():\n"
        "    from deepspeed.ops.op_builder import CPUAdamBuilder\n"
        "    return type(CPUAdamBuilder().load()).__module__\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(json.dumps({'from': pool.apply(work)}))\n"
    )
    assert printed_json(environment.run(tmp_path / "spawn.py"))["from"].startswith("ds_jit")
