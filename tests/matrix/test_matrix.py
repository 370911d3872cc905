"""Real releases of Python, torch and DeepSpeed together. `make test-matrix` runs this."""

import json
import os
import shutil
import sys

import pytest

import toolchain
from environments import Environment
from support import (
    CHECKOUT,
    PROGRAMS,
    SAXPY,
    assert_matches_torch,
    assert_quiet_probes,
    cli,
    printed_json,
    run,
)

ROWS = [
    # Python, torch, DeepSpeed, and whose environment it is.
    ("3.10", "2.1.2", "0.14.5", "pip"),
    ("3.10", "2.1.2", "0.18.2", "uv"),
    ("3.11", "2.6.0", "0.15.0", "uv"),
    ("3.12", "2.6.0", "0.16.9", "pip"),
    ("3.12", "2.6.0", "0.20.3", "uv"),
    ("3.13", "2.16.0", "0.18.9", "pip"),
    ("3.14", "2.16.0", "0.20.3", "uv"),
]


def new_environment(root, python, *packages):
    run("uv", "venv", "--python", toolchain.fetch(f"python{python}") / "bin/python", root)
    environment = Environment(root)
    (wheel,) = CHECKOUT.glob(f"dist/*-cp{python.replace('.', '')}-manylinux_2_28_x86_64.whl")
    extra = "" if packages else "[nvrtc]"
    run("uv", "pip", "install", "--python", environment.python, f"{wheel}{extra}", *packages)
    return environment


@pytest.fixture(scope="session")
def filled_cache(tmp_path_factory):
    """By real runs under the tests' own torch."""
    env = {"DS_JIT_CACHE_DIR": tmp_path_factory.mktemp("filled")}
    cli("check", env=env)
    return env


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(row, id="-".join(row), marks=pytest.mark.xdist_group(str(row))) for row in ROWS
    ],
)
def row(request, tmp_path_factory):
    python, torch, deepspeed, installer = request.param
    numpy = "numpy<2" if torch.startswith("2.1.") else "numpy"
    packages = [f"torch=={torch}", numpy, "pytest", "pyyaml"]
    packages += ["pip"] if installer == "pip" else []
    environment = new_environment(tmp_path_factory.mktemp("row"), python, *packages)
    before = environment.torch_files()
    environment.cli("install-deepspeed", deepspeed, env={"UV": shutil.which("uv")})
    assert environment.torch_files() == before
    environment.cli("enable")
    yield environment
    shutil.rmtree(environment.root)


def test_it_trains_on_kernels_cached_under_another_torch(row, filled_cache):
    result = row.launch(
        PROGRAMS / "train.py", "--no-import", "--offload", device="cpu", env=filled_cache
    )
    assert assert_matches_torch(result, "adam_cpu.cpp")["stats"]["compiled"] == 0


def test_it_compiles_trains_and_resumes(row, tmp_path):
    report = json.loads(row.cli("report", "--json").stdout)
    assert "/nvidia/" in report["nvrtc"][0]["path"]
    remedy = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"} if report["conflicts"] else {}
    row.cli("check", "--deepspeed", env={"DS_JIT_CACHE_DIR": tmp_path, **remedy})
    if remedy:  # test_older_deepspeed.py skips this half under the tests' own torch.
        failed = row.cli(
            "check", "--deepspeed", "--json", env={"DS_JIT_CACHE_DIR": tmp_path}, status=1
        )
        assert "weights_only" in json.loads(failed.stdout)["checks"][-1]["reason"]


@pytest.mark.parametrize("home", ["writable", "unwritable"])
def test_it_imports_quietly(row, home, tmp_path):
    env = {"HOME": tmp_path if home == "writable" else os.devnull, "PATH": os.defpath}
    assert_quiet_probes(row.run(PROGRAMS / "probe.py", env=env))


def test_the_shared_memory_all_reduce(row):
    jobs = ("sums_of_3", "other_reductions", "restart", "killed_peer", "absent_peer")
    result = row.run(PROGRAMS / "all_reduce.py", *jobs, device="cpu")
    assert printed_json(result) == {job: [] for job in jobs}


def test_ds_report(row):
    assert "from ds_jit" in row.run(row.scripts / "ds_report").stdout


def test_the_kernels_own_tests(row):
    tests = [CHECKOUT / f"tests/ops/optimizers/test_{name}.py" for name in ("adam", "adam_errors")]
    tests.append(CHECKOUT / "tests/core/test_program.py")
    tests.append(CHECKOUT / "tests/extensions/test_torch_interface.py")
    row.run("-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not older_machine", *tests)


def test_all_of_aten_agrees_with_the_oldest_torchs_build(tmp_path):
    needs = ["numpy<2", "pytest", "pyyaml", "ninja", "setuptools<70"]
    environment = new_environment(tmp_path / "env", "3.11", "torch==2.1.2", *needs)
    env = {"PATH": f"{environment.scripts}:{os.defpath}", "TORCH_EXTENSIONS_DIR": tmp_path}
    command = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/projects/test_aten.py"]
    run(environment.python, *command, cwd=CHECKOUT, env=env, timeout=3600)


def test_the_nvrtc_extra_prewarms_without_torch(tmp_path):
    environment = new_environment(tmp_path / "env", "3.12")
    assert not environment.torch_files()
    result = environment.cli("prewarm", "--arch=6.1,12.0", "-o", tmp_path / "kernels.db")
    assert "CUDA 12 " in result.stdout


def test_a_conda_environment_s_nvrtc_is_found(tmp_path):
    conda = toolchain.fetch("nvrtc")
    wheels = CHECKOUT.glob("dist/*-cp312-manylinux*.whl")
    run("uv", "pip", "install", "--python", conda / "bin/python", "--target", tmp_path, *wheels)
    report = run(conda / "bin/python", "-m", "ds_jit", "report", "--json", cwd=tmp_path)
    first = json.loads(report.stdout)["nvrtc"][0]
    assert (first["version"], first["path"].startswith(str(conda))) == ("12.6", True)


def test_the_sdist_builds_a_working_package(tmp_path):
    run("uv", "venv", "--python", sys.executable, tmp_path / "env")
    environment = Environment(tmp_path / "env")
    sdists = CHECKOUT.glob("dist/*.tar.gz")
    run("uv", "pip", "install", "--no-cache", "--python", environment.python, *sdists, timeout=1200)
    assert " 0 failed" in environment.cli("prewarm", "-o", tmp_path / "kernels.db").stdout


def test_pip_installs_from_git_into_a_new_environment(tmp_path):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("needs a git checkout")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    scripts = tmp_path / "venv/bin"
    path = os.pathsep.join(
        folder for folder in os.get_exec_path() if not folder.startswith(sys.prefix)
    )
    env = {"PATH": path, "VIRTUAL_ENV": None}
    run(
        scripts / "pip",
        "install",
        "--no-cache-dir",
        f"git+file://{CHECKOUT}",
        env=env,
        timeout=1200,
    )
    assert "torch is not installed" in run(scripts / "ds-jit", "report").stdout

    # Borrows torch from this environment, behind the new one's own packages.
    script = f"""
        import sys; sys.path += {sys.path!r}
        import torch, ds_jit
        assert ds_jit.__file__.startswith(sys.prefix)
        x = torch.ones(3)
        ds_jit.Program({SAXPY!r}, name="from git").kernel("saxpy")[3](2, x, x)
        assert x.tolist() == [3, 3, 3] and ds_jit.stats()["compiled"] == 1
    """
    run(scripts / "python", "-c", "\n".join(line.strip() for line in script.splitlines()))
