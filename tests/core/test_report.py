"""The messages of `ds-jit report` and `ds-jit check`."""

import json
import re
import shlex

import pytest

from ds_jit import _cli, _installation, _machine
from ds_jit._cli import report
from ds_jit.deepspeed.commands import fit_probe
from support import own_mounts, python, run


@pytest.fixture
def printed(capsys, monkeypatch):
    """Runs a command in this process. Unless a test says otherwise, it does not try the patches."""
    monkeypatch.setenv("DS_JIT_DISABLE", "1")

    def printed(*arguments):
        _cli.main(arguments)
        return capsys.readouterr().out

    return printed


def row(text, label):
    (line,) = (line for line in text.splitlines() if line.startswith(f"{label} "))
    return line


@pytest.mark.parametrize("command", ["report", "check"])
def test_a_shared_cause_is_given_once(printed, monkeypatch, command):
    own = {"cpu_adam": "its own cause"}
    monkeypatch.setattr(_machine, "why_no_gpu", lambda: "the driver is absent")
    monkeypatch.setattr(_machine, "why_no_code", lambda op, _: own.get(op, "nothing compiles"))
    text = printed(command)
    assert text.count("the driver is absent") == text.count("nothing compiles") == 1
    assert row(text, "GPU").endswith("none: [1] the driver is absent")
    assert row(text, "quantizer").endswith(": see [1]")
    assert ": [2] nothing compiles" in text
    assert row(text, "cpu_lion").endswith(": see [2]")
    assert row(text, "cpu_adam").endswith(": [3] its own cause")
    data = json.loads(printed(command, "--json"))
    reasons = {each["reason"] for each in data["ops" if command == "report" else "checks"]}
    assert reasons == {"the driver is absent", "nothing compiles", "its own cause"}


@pytest.mark.parametrize(
    ("deepspeed", "transformers", "models"),
    [
        ("0.20.3", "5.1.0", "bloom, gpt_neox, llama, opt, other models"),
        ("0.20.3", "4.48.3", "bloom, gpt_neox"),
        ("0.17.2", "4.43.4", "llama"),
        ("0.20.3", None, None),
        (None, "5.1.0", None),
    ],
)
def test_injection_s_conflicts_take_one_line_and_are_no_error(
    printed, monkeypatch, deepspeed, transformers, models
):
    versions = {"deepspeed": deepspeed, "transformers": transformers}
    monkeypatch.setattr(report, "version_of", versions.get)
    lines = [line for line in printed("report").splitlines() if "injection" in line]
    assert [line.rpartition(" for ")[2] for line in lines] == ([models] if models else [])
    assert json.loads(printed("report", "--json"))["conflicts"] == []
    assert _cli.main(["report"]) == 0


def test_a_new_cache_directory_is_no_error_but_a_missing_layer_is(printed, cache, monkeypatch):
    monkeypatch.setenv("DS_JIT_CACHE_PATH", str(cache.with_name("absent.db")))
    text = printed("report")
    assert f"{cache} (will be created at the first compile)" in row(text, "cache")
    assert "absent.db (unusable: " in text
    assert json.loads(printed("report", "--json"))["cache"]["directory"]["reason"]
    assert not cache.exists()


def test_a_cache_directory_that_cannot_be_created_is_not_promised(printed, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DS_JIT_CACHE_DIR", str(tmp_path / "file/cache"))
    assert f"cannot be created in {tmp_path / 'file'}" in row(printed("report"), "cache")


@pytest.mark.linux
@pytest.mark.parametrize(("backend", "finder"), [("cpu", "clang"), ("cuda", "nvrtc")])
def test_a_compiler_that_cannot_run_names_the_cause(cache, tmp_path, monkeypatch, backend, finder):
    compiler = tmp_path / "a compiler"
    monkeypatch.setattr(_installation, f"{finder}_executable", lambda: compiler)
    assert "is missing; reinstall" in _machine.why_no_code("fused_adam", backend)
    compiler.touch(0o644)
    run(*shlex.split(_machine.why_no_code("fused_adam", backend).split("`")[1]))
    assert _machine.why_no_code("fused_adam", backend) is None


@pytest.mark.linux
def test_a_noexec_mount_is_named(cache, tmp_path):
    script = f"""
        from pathlib import Path
        from ds_jit import _installation, _machine
        compiler = Path({str(tmp_path)!r}, "compiler")
        compiler.touch(0o755)
        _installation.clang_executable = lambda: compiler
        print(_machine.why_no_code("cpu_adam", "cpu"))
    """
    mount = ["sh", "-c", 'mount -t tmpfs -o noexec none "$0" && exec "$@"', tmp_path]
    assert "mounted noexec" in python(script, under=[*own_mounts(), *mount]).stdout


@pytest.mark.linux
@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("print('{'); import absent_package", "No module named 'absent_package'"),
        ("import os; os._exit(7)", "ends the process with status 7"),
    ],
)
def test_report_survives_a_broken_deepspeed(printed, tmp_path, monkeypatch, source, reason):
    (tmp_path / "deepspeed.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("DS_JIT_DISABLE")
    assert reason in json.loads(printed("report", "--json"))["patches"]["reason"]
    assert reason in row(printed("report"), "patches")


def test_report_gives_up_on_a_deepspeed_that_hangs(tmp_path, monkeypatch):
    (tmp_path / "deepspeed.py").write_text("import time; time.sleep(60)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(fit_probe, "_TIME_LIMIT_SECONDS", 0.5)
    assert "takes more than" in fit_probe.probe()["reason"]


@pytest.mark.linux
def test_report_says_what_a_skipped_patch_costs(printed, monkeypatch):
    entry = {"patch": "a.b", "module": "c", "cause": "c has no d", "loss": "it is slower"}
    monkeypatch.delenv("DS_JIT_DISABLE")
    monkeypatch.setattr(fit_probe, "probe", lambda: {"skipped": [entry], "reason": None})
    line = row(printed("report"), "patches")
    assert re.search(r"skipped a\.b: \[\d\] c has no d, so it is slower$", line)
