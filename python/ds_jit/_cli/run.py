import argparse
import os
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from ds_jit import _installation
from ds_jit._cli.command import Commands
from ds_jit._hook import toolchain
from ds_jit._install import stand_ins

_STARTUP = Path(stand_ins.__file__).with_name("run_startup")


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("run", help=run.__doc__, description=run.__doc__)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    parser.set_defaults(run=run, json=False)


def run(options: argparse.Namespace) -> NoReturn:
    """Run a program with the hook on, where its own search for nvcc or cl.exe succeeds."""
    command = options.command[options.command[:1] == ["--"] :]
    if not command:
        raise ValueError("name a program, as in `ds-jit run python app.py`")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        variables = {**os.environ, **_variables_for_tools(Path(scratch, "cuda"))}
        search_path = [str(_STARTUP), os.environ.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
        if command[0].endswith(".py") and os.path.isfile(command[0]):
            command = [sys.executable, *command]
        if (program := shutil.which(command[0], path=variables["PATH"])) is None:
            raise ValueError(f"there is no program '{command[0]}'; check its name and the PATH")
        child = subprocess.Popen([program, *command[1:]], env=variables)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends it to the child too.
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        status = child.wait()
    raise SystemExit(status if status >= 0 else 128 - status)


def _cuda_of_torch() -> str:
    """Loaders refuse any other release. Importing torch would take seconds."""
    torch = _installation.torch_folder()
    release = torch and runpy.run_path(str(torch / "version.py")).get("cuda")
    return str(release or stand_ins.OWN_CUDA)


def _variables_for_tools(home: Path) -> dict[str, str]:
    """A real tool is left in place, since the program may have other work for it."""
    named = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    on_path = toolchain.find_program("nvcc")
    nvcc = toolchain.find_program("nvcc", os.path.join(named, "bin")) if named else on_path
    nvcc = nvcc or (None if named else toolchain.find_program("nvcc", "/usr/local/cuda/bin"))
    lacks_cl = os.name == "nt" and not toolchain.find_program("cl")
    stand_ins.make_toolkit(home, ["nvcc"] * (nvcc is None) + ["cl"] * lacks_cl, _cuda_of_torch())
    variables = stand_ins.variables_for(home, has_nvcc=nvcc is None)
    if nvcc and not on_path:
        variables["PATH"] += os.pathsep + os.path.dirname(nvcc)
    return variables
