"""`ds-jit check`, and what `report` says of versions and of torch's build."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from ds_jit.deepspeed.adapters.communication import LOOPBACK
from ds_jit.deepspeed.conflicts import conflicts
from support import CHECKOUT, cli, python, without_toolchain


@pytest.mark.linux
def test_the_manual_s_op_table_has_all_of_report_s_and_deepspeed_s_ops():
    page = (CHECKOUT / "docs/reference/ops/README.md").read_text()
    provided, _, rest = page.partition("## Ops that ds_jit lacks")

    def first_column(text):
        return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", text, re.M))))

    reported = {op["name"] for op in json.loads(cli("report", "--json").stdout)["ops"]}
    assert first_column(provided) == reported
    builders = Path(find_spec("deepspeed").origin).parent / "ops/op_builder"
    text = "".join(
        path.read_text() for path in [*builders.glob("*.py"), *builders.glob("cpu/*.py")]
    )
    names = set(re.findall(r"\bNAME = .(\w+)", text)) - {"deepspeed_not_implemented"}
    assert names - reported <= first_column(rest.partition("\n## ")[0])


@pytest.mark.linux
def test_it_runs_every_variant_and_deepspeed():
    result = json.loads(cli("check", "--deepspeed", "--json", under=without_toolchain()).stdout)
    passed = [check["name"] for check in result["checks"] if check["status"] == "passed"]
    variants = [
        op["name"]
        for op in result["report"]["ops"]
        if op["available"]
        for _ in op["variants"] or [0]
    ]
    assert passed == [*variants, "DeepSpeed"]


def test_an_idle_op_and_a_wrong_result_fail_it_even_without_assert_statements():
    script = """
        import ds_jit, ds_jit._cli
        ds_jit.load("fused_adam").multi_tensor_adam = lambda *arguments: None
        lion = ds_jit.load("fused_lion")
        step = lion.multi_tensor_lion
        lion.multi_tensor_lion = lambda *arguments: [step(*arguments) for _ in range(2)]
        ds_jit.load("utils").cast_to_byte_tensor = lambda tensor: tensor
        raise SystemExit(ds_jit._cli.main(["check"]))
    """
    lines = python(script, env={"PYTHONOPTIMIZE": 1}, status=1).stdout.splitlines()
    failed = {line.split()[0] for line in lines if " failed: " in line}
    assert failed == {"fused_adam", "fused_lion", "utils"}
    assert not failed & {line.split()[0] for line in lines if line.endswith(" passed")}


@pytest.mark.linux
def test_the_trial_fails_if_deepspeed_trains_without_ds_jit(tmp_path):
    script = f"""
        import runpy, sys, ds_jit, deepspeed, torch
        deepspeed.ops.adam.FusedAdam = (
            lambda parameters, adam_w_mode, **settings: torch.optim.AdamW(parameters, **settings)
        )
        sys.argv[1:] = [{str(tmp_path)!r}]
        runpy.run_module("ds_jit.deepspeed.commands.trial", run_name="__main__")
    """
    assert "without ds_jit's fused_adam" in python(script, env=LOOPBACK, status=1).stderr


def test_an_op_that_cannot_be_had_fails_it(cache):
    assert "ds-jit prewarm" in cli("check", env={"DS_JIT_COMPILE": "never"}, status=1).stdout


def test_a_cpu_only_torch_is_named_as_the_cause():
    script = """
        import torch, ds_jit._cli
        torch.version.cuda = None
        ds_jit._cli.main(["report", "--json"])
    """
    ops = json.loads(python(script).stdout)["ops"]
    assert {"CPU-only build" in op["reason"] for op in ops if op["device"] == "cuda"} == {True}


def test_a_gpu_op_explains_itself_on_a_cpu_only_torch():
    script = """
        import pytest, torch, ds_jit
        for name in [name for name in vars(torch._C) if name.startswith("_cuda_")]:
            delattr(torch._C, name)
        op = ds_jit.load("quantizer")
        with pytest.raises(ValueError, match="this op runs on a GPU"):
            op.quantize(torch.ones(8).half(), 1, 8, op.Symmetric)
    """
    python(script)


@pytest.mark.parametrize(
    ("deepspeed", "torch", "numpy", "count"),
    [
        ("0.15.4", "2.6.0+cu124", "2.1.0", 1),
        ("0.15.4", "2.6.0a0+df5bbc0", "2.1.0", 1),
        ("0.15.4", "2.5.1", "2.1.0", 0),
        ("0.16.0+unknown", "2.10.0", "2.1.0", 0),
        ("0.18.5", "2.16.0", "2.1.0", 1),
        ("0.19.0", "2.3.1", "1.26.4", 1),
        ("0.19.8", "2.3.1", "1.26.4", 0),
        ("0.20.3", "2.2.2", "1.26.4", 1),
        ("0.14.3", "2.1.2", "2.0.0", 1),
        ("0.14.3", None, None, 0),
        (None, "2.6.0", "2.1.0", 0),
    ],
)
def test_conflicts(deepspeed, torch, numpy, count):
    assert len(conflicts({"deepspeed": deepspeed, "torch": torch, "numpy": numpy})) == count
