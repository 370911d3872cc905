"""`ds-jit install`, with pip and with uv, from an index in a folder."""

import json
import shutil
import sys
from importlib import metadata
from pathlib import Path

import pytest

import sample_projects
from environments import Environment
from sample_projects import add_sdist, add_wheel, counter
from support import run

pytestmark = [pytest.mark.linux, pytest.mark.xdist_group("installing")]

UV = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
COUNT = "import counter; print(counter.count())"


@pytest.fixture
def index(tmp_path, monkeypatch):
    (folder := tmp_path / "index").mkdir()
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = [{str(folder)!r}]\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    return folder


@pytest.fixture
def environment(tmp_path, index):
    return Environment.borrowing(tmp_path / "venv")


def pip(environment, *arguments):
    return environment.run("-m", "pip", *arguments).stdout


def files_of(environment):
    paths = environment.packages.rglob("*")
    return {path for path in paths if path.is_file() and "__pycache__" not in path.parts}


@pytest.mark.usefixtures("cache")
@pytest.mark.slow
def test_with_pip_it_is_a_package_like_any_other(environment, index):
    needs = "install_requires=['torch<2', 'plain'], extras_require={'more': ['extra'], 'no': ['x']}"
    files = counter(arguments=f"{needs}, setup_requires=['late']")
    files["setup.py"] = f"import tool\n{files['setup.py']}import late\n"
    files["pyproject.toml"] = '[build-system]\nrequires = ["setuptools", "tool"]\n'
    add_sdist(index, "counter", files)
    for name in "plain", "extra", "tool", "late", "torch":
        add_wheel(index, name)
    before = files_of(environment)

    installed = environment.cli("install", "counter[more]")
    assert "1/1" in installed.stderr
    assert "torch is left as it is, although torch<2 is asked for" in installed.stdout
    assert environment.script(COUNT, env={"DS_JIT_COMPILE": "never"}).stdout == "1\n"
    frozen = pip(environment, "freeze", "--path", environment.packages)
    assert frozen.split() == ["counter==1.0", "extra==1.0", "plain==1.0"]
    pip(environment, "uninstall", "--yes", "counter", "extra", "plain")
    assert files_of(environment) == before


@pytest.mark.slow
def test_with_uv_a_sync_keeps_it_and_can_bring_it_back(environment, index, tmp_path):
    (environment.packages / "no_pip.pth").write_text("import sys; sys.modules['pip'] = None\n")
    add_sdist(index, "counter", counter())
    environment.cli("wheel", "counter", "--wheel-dir", tmp_path / "wheels", env={"UV": UV})
    environment.cli("install", "counter", env={"UV": UV})
    assert (environment.packages / "counter-1.0.dist-info/INSTALLER").read_text().strip() == "uv"

    project = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
    project += 'dependencies = ["counter"]\n'
    # This environment only borrows ds_jit.
    project += "[tool.uv]\noverride-dependencies = [\"ds-jit; python_version < '3'\"]\n"
    (tmp_path / "pyproject.toml").write_text(project)
    options = {"cwd": tmp_path, "env": {"UV_PROJECT_ENVIRONMENT": environment.root}}
    sync = [UV, "sync", "--python", environment.python]
    (index / "counter-1.0.tar.gz").unlink()
    assert "+ counter" not in run(*sync, "--find-links", "wheels", **options).stderr
    run(UV, "pip", "uninstall", "--python", environment.python, "counter")
    project += '[tool.uv.sources]\ncounter = { path = "wheels/counter-1.0-py3-none-any.whl" }\n'
    (tmp_path / "pyproject.toml").write_text(project)
    assert "+ counter==1.0" in run(*sync, **options).stderr
    assert environment.script(COUNT).stdout == "1\n"


@pytest.mark.slow
def test_an_editable_install_picks_up_edits(environment, tmp_path):
    files = counter()
    files["counter/__init__.py"] += (
        "import glob, torch\ntorch.ops.load_library(*glob.glob(__path__[0] + '/_C*.so'))\n"
    )
    project = sample_projects.write(tmp_path / "a checkout", files)
    environment.cli("install", "--editable", project)
    sample_projects.write(project, {"count.cpp": counter("return 2;")["count.cpp"]})
    assert environment.script(COUNT).stdout == "2\n"
    (installed,) = metadata.distributions(path=[str(environment.packages)])
    origin = json.loads(installed.read_text("direct_url.json"))
    assert origin == {"url": project.as_uri(), "dir_info": {"editable": True}}


def test_an_error_in_the_host_code_shows_before_anything_is_installed(environment, index, tmp_path):
    add_wheel(index, "plain")
    files = counter("return elsewhere();", "install_requires=['plain']")
    before = files_of(environment)
    failed = environment.cli("install", sample_projects.write(tmp_path / "p", files), status=1)
    assert "elsewhere() is defined in none of the sources" in failed.stderr
    assert files_of(environment) == before


def test_a_dependency_cannot_change_torch(environment, index):
    add_wheel(index, "torch")
    add_wheel(index, "plain", requires=["torch<2"])
    before = files_of(environment)
    failed = environment.cli("install", add_wheel(index, "app", requires=["plain"]), status=1)
    assert "could not install plain beside this torch" in failed.stderr
    assert files_of(environment) == before


def test_an_interrupt_undoes_what_was_installed(environment, index):
    pip(environment, "install", add_wheel(index, "plain"))
    add_wheel(index, "plain", "2.0")
    add_wheel(index, "extra")
    app = add_wheel(index, "app", requires=["plain>=2", "extra"])
    (environment.packages / "interrupt.pth").write_text(
        "import os, sys; 'extra' in sys.orig_argv and 'install' in sys.orig_argv"
        " and not hasattr(sys, 'sent') and (os.kill(os.getppid(), 2), setattr(sys, 'sent', 1))\n"
    )
    assert "interrupted" in environment.cli("install", app, status=1).stderr
    assert pip(environment, "freeze", "--path", environment.packages).split() == ["plain==1.0"]
