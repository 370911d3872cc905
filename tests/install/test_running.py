"""`ds-jit run`."""

import os
import sys

from support import cli, python

LOADER = """
import os, shutil, subprocess, sys
assert "ds_jit" not in sys.modules and sys.customized
import torch
from torch.utils import cpp_extension
home = cpp_extension.CUDA_HOME if torch.version.cuda else os.environ["CUDA_HOME"]
for nvcc in (shutil.which("nvcc"), home + "/bin/nvcc"):
    said = subprocess.check_output([nvcc, "-V"], text=True)
    assert f"release {torch.version.cuda or 12.9}," in said
refused = subprocess.run([nvcc, "-c", "a.cu"], capture_output=True, text=True)
assert refused.returncode == 1 and "builds nothing" in refused.stderr
assert os.name != "nt" or os.system("where cl.exe >nul 2>nul") == 0
source = '#include <pybind11/pybind11.h>\\nPYBIND11_MODULE(one, m) { m.attr("x") = 1; }'
with open("one.cpp", "w") as file:
    file.write(source)
assert cpp_extension.load("one", ["one.cpp"], with_cuda=True).x == 1
print(sys.argv[1:])
sys.exit(3)
"""


def test_a_loader_that_looks_for_nvcc_goes_on_to_ds_jit(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.customized = True")
    env = {"CUDA_HOME": tmp_path / "none", "PYTHONPATH": tmp_path, "TORCH_EXTENSIONS_DIR": tmp_path}
    command = [sys.executable, "-c", LOADER, "--json", "a b"]
    done = cli("run", *command, env=env, cwd=tmp_path, status=3)
    assert done.stdout.strip() == "['--json', 'a b']"
    assert "torch's build of an extension failed" not in done.stderr


def test_a_real_toolkit_is_left_in_place(tmp_path):
    nvcc = tmp_path / "bin" / ("nvcc.exe" if os.name == "nt" else "nvcc")
    nvcc.parent.mkdir()
    nvcc.touch(0o755)
    script = "import os, shutil; print(os.environ['CUDA_HOME'], shutil.which('nvcc').lower())"
    done = cli("run", sys.executable, "-c", script, env={"CUDA_HOME": tmp_path, "PATH": ""})
    assert done.stdout.strip() == f"{tmp_path} {str(nvcc).lower()}"


def test_wrong_usage_is_named():
    assert "name a program" in cli("run", status=2).stderr


def test_importing_ds_jit_makes_no_toolkit_appear():
    python("import os; before = dict(os.environ); import ds_jit; assert os.environ == before")
