"""An app that PyInstaller has frozen."""

import pkgutil
import shutil
import sys
from pathlib import Path

import pytest

import ds_jit
from support import PROGRAMS, printed_json, python, run


@pytest.mark.slow
@pytest.mark.linux
def test_an_app_that_is_frozen_with_no_flags_compiles_kernels(tmp_path, cache):
    env = {"PYINSTALLER_CONFIG_DIR": tmp_path / "config"}
    run(sys.executable, "-m", "PyInstaller", PROGRAMS / "frozen_app.py", cwd=tmp_path, env=env)
    moved = shutil.move(tmp_path / "dist/frozen_app", tmp_path / "größe 1")

    report = printed_json(run(moved / "frozen_app", env={"PATH": "", "LD_LIBRARY_PATH": None}))
    assert (report["y"], report["compiled"]) == ([1, 3, 5], 1)
    assert report["gpu_parameters"] == ["float", "Tensor", "Tensor"]
    assert Path(report["nvrtc"]).is_relative_to(moved)
    installed = {module.name for module in pkgutil.iter_modules(ds_jit.deepspeed.__path__)}
    assert installed <= set(report["hook_modules"])
    assert {"numpy", "torch", "deepspeed", "matplotlib"} & set(report["packages"]) == {"numpy"}


def test_importing_leaves_the_hook_alone():
    python("import sys, ds_jit; assert not [m for m in sys.modules if 'pyinstaller' in m.lower()]")
