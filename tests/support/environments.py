"""Virtual environments for the tests that install or enable something."""

import socket
import sys
import textwrap
from pathlib import Path

from support import run, without_toolchain

ON_CPU = {"DS_ACCELERATOR": "cpu", "CUDA_VISIBLE_DEVICES": ""}


class Environment:
    def __init__(self, root):
        self.root = root
        self.scripts = root / "bin"
        self.python = self.scripts / "python"
        (self.packages,) = root.glob("lib/python*/site-packages")

    @classmethod
    def borrowing(cls, root):
        """One of its own, which sees the tests' packages behind any that it is given."""
        run(sys.executable, "-m", "venv", "--without-pip", root)
        environment = cls(root)
        borrowed = [entry for entry in sys.path if entry.endswith("-packages")]
        lines = [f"import site; site.addsitedir({entry!r})\n" for entry in borrowed]
        (environment.packages / "borrowed.pth").write_text("".join(lines))
        return environment

    def run(self, *arguments, device=None, env=None, keeps_wheels_headers=False, **options):
        """Runs its Python with no toolchain, and nothing but its own scripts on the PATH."""
        own = {"VIRTUAL_ENV": self.root, **(ON_CPU if device == "cpu" else {}), **(env or {})}
        path = f"PATH={own.pop('PATH', self.scripts)}"
        hidden = without_toolchain(self.python) + ["--keep-wheels-headers"] * keeps_wheels_headers
        return run(*hidden, "env", path, self.python, *arguments, env=own, **options)

    def script(self, code, **options):
        return self.run("-c", textwrap.dedent(code), **options)

    def cli(self, *arguments, **options):
        return self.run("-m", "ds_jit", *arguments, **options)

    def launch(self, *program, env=None, **options):
        """Through the `deepspeed` launcher."""
        address = ["--master_addr=127.0.0.1", f"--master_port={free_port()}"]
        env = {"LOCAL_SIZE": 1, **(env or {})}  # Or older launchers ask numactl on the CPU.
        launcher = [self.scripts / "deepspeed", "--num_gpus=1", *address]
        return self.run(*launcher, *program, env=env, **options)

    def torch_files(self):
        return sorted(Path(self.packages).glob("torch*"))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
