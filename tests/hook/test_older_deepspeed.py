"""A slice of the version matrix: two older DeepSpeeds, installed with no toolchain."""

import json
import os
import shutil
import zipfile

import pytest

from environments import Environment
from injected import assert_logits_match, cases_for, with_transformers
from support import PROGRAMS, assert_matches_torch, assert_quiet_probes, cli, printed_json

pytestmark = pytest.mark.older_release

# A series and an exact version, as people type them.
TYPED = {"0.15.0": "v0.15.0", "0.18.9": "0.18.x"}


@pytest.fixture(
    scope="module",
    params=[pytest.param(each, marks=pytest.mark.xdist_group(each)) for each in TYPED],
)
def installed(request, tmp_path_factory):
    environment = Environment.borrowing(tmp_path_factory.mktemp("older"))
    environment.version = request.param
    wheel_dir = ["--wheel-dir", environment.root / "kept wheels"]
    result = environment.cli("install-deepspeed", TYPED[request.param], *wheel_dir, "--json")
    environment.outcome = json.loads(result.stdout)
    environment.cli("enable")
    return environment


@pytest.fixture
def older(installed):
    for conflict in installed.outcome["conflicts"]:
        if "cannot be imported" in conflict["problem"]:
            pytest.skip(f"{conflict['problem']}; `make test-matrix` has an older torch")
    return installed


def test_it_installs_a_pure_wheel_and_leaves_torch_alone(installed):
    assert installed.outcome["deepspeed"] == installed.version
    assert not installed.torch_files()
    (wheel,) = (installed.root / "kept wheels").iterdir()
    assert wheel.name == f"deepspeed-{installed.version}-py3-none-any.whl"
    assert "deepspeed/ops/op_builder/builder.py" in zipfile.ZipFile(wheel).namelist()


def test_the_launcher_trains_an_unedited_script(older, device):
    result = older.launch(PROGRAMS / "train.py", "--no-import", device=device)
    assert_matches_torch(result, "adam_gpu.cu" if device == "cuda" else "adam_cpu.cpp")


def test_the_shared_memory_all_reduce_keeps_to_sums_of_all_ranks(older):
    result = older.run(PROGRAMS / "all_reduce.py", "other_reductions", device="cpu")
    assert printed_json(result) == {"other_reductions": []}


@pytest.mark.gpu
def test_the_transformers_trainer(older):
    trained = printed_json(older.launch(PROGRAMS / "trainer.py", device="cuda"))
    assert trained["losses"][-1] < 0.7 * trained["losses"][0]
    assert trained["stats"]["kernels"][0]["name"].startswith("adam_cpu.cpp")


@pytest.mark.gpu
def test_kernel_injection(older):
    cases = [*cases_for("gpt2", "llama", "bert"), "gpt2:float32:xtts"]
    finished = older.run(PROGRAMS / "inject.py", *cases, env=with_transformers("4.51.3"))
    assert_logits_match(finished, cases)


@pytest.mark.gpu
def test_alone_it_cannot_even_be_imported(older):
    result = older.script("import deepspeed", env={"DS_JIT_DISABLE": "1"}, status=1)
    assert any(cause in result.stderr for cause in ("MissingCUDAException", "nvcc", "'df'"))


@pytest.mark.gpu
def test_a_child_forked_after_the_imports_can_use_cuda(older):
    assert printed_json(older.run(PROGRAMS / "probe.py", "--fork"))["child"] == 0


def test_it_imports_quietly_with_no_home_and_no_df(older):
    assert not shutil.which("df", path=older.scripts)
    assert_quiet_probes(older.run(PROGRAMS / "probe.py", env={"HOME": os.devnull}))


def test_ds_report_says_where_each_op_comes_from(older):
    lines = [
        " ".join(line.split()) for line in older.run(older.scripts / "ds_report").stdout.split("\n")
    ]
    assert {"cpu_adam from ds_jit", "fused_adam from ds_jit"} <= set(lines)
    assert any(" unavailable: ds_jit does not provide it, since" in line for line in lines)


def test_check_resumes_or_names_the_conflict(older):
    conflicting = older.version == "0.15.0"
    checked = json.loads(
        older.cli("check", "--deepspeed", "--json", status=int(conflicting)).stdout
    )
    assert checked["checks"][-1]["status"] == ("failed" if conflicting else "passed")
    assert ("weights_only" in (checked["checks"][-1]["reason"] or "")) == conflicting
    remedies = [conflict["remedy"] for conflict in checked["report"]["conflicts"]]
    assert ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1" in each for each in remedies] == [
        True
    ] * conflicting


@pytest.mark.parametrize(
    ("version", "message"),
    [("0.13.5", "0.14 and later"), ("newest!", "not a version"), ("0.15.0 --pre", "not a version")],
)
def test_a_bad_version_is_refused_before_anything_is_installed(version, message):
    (line,) = cli("install-deepspeed", version, status=2).stderr.splitlines()
    assert message in line
