"""Packages from PyPI, installed unchanged with the toolchain hidden."""

import functools
import json
import zipfile
from pathlib import Path

import pytest

from ds_jit import _core
from ds_jit._packaged.manifest import Manifest
from environments import Environment

USES = Path(__file__).with_name("uses.py")
FLASH_ATTN = "flash-attn==2.8.3.post2"
REQUIREMENTS = {
    "causal_conv1d": "causal-conv1d==1.7.0",
    "gsplat": "gsplat==1.5.3",
    "mamba_ssm": "mamba-ssm==2.3.2.post1",
    "mmcv": "mmcv==2.2.0",
    "sam2": "sam2==1.1.0",
    "torch_scatter": "torch-scatter==2.1.2",
}

pytestmark = pytest.mark.linux


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    @functools.cache
    def install(requirement):
        environment = Environment.borrowing(tmp_path_factory.mktemp("venv"))
        environment.cli("install", requirement, keeps_wheels_headers=True, timeout=7200)
        assert not {"torch", "triton"} & {path.name for path in environment.packages.iterdir()}
        return environment

    return install


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in REQUIREMENTS]
)
def test_it_installs_and_works(name, device, installed):
    installed(REQUIREMENTS[name]).run(USES, name, device, keeps_wheels_headers=True, timeout=3600)


def test_the_wheel_of_flash_attn_has_cutlass_and_its_backward_pass_compiles(tmp_path):
    built = Environment.borrowing(tmp_path).cli("wheel", FLASH_ATTN, "-w", tmp_path, "--json")
    (package,) = json.loads(built.stdout)["packages"]
    assert package["extensions"] == ["flash_attn_2_cuda"]
    names = {Path(name).name for name in zipfile.ZipFile(package["wheel"]).namelist()}
    assert {"flash_bwd_hdim256_bf16_causal_sm80.cu", "cutlass.h"} <= names

    zipfile.ZipFile(package["wheel"]).extractall(tmp_path / "site")
    files, flags = Manifest.read(tmp_path / "site/flash_attn.ds_jit").sources_of(
        "flash_attn_2_cuda"
    )
    (backward,) = (file for file in files if "bwd_hdim64_fp16_causal" in file.path)
    unit = backward.unit(flags)
    unit.fetch()
    _core.DeviceCode.of([unit])[0].check()


@pytest.mark.gpu
def test_flash_attn_installs_and_works(installed):
    installed(FLASH_ATTN).run(USES, "flash_attn", "cuda", keeps_wheels_headers=True, timeout=3600)
