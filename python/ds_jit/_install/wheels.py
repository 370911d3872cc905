"""An unpacked wheel, which can be changed and packed again."""

import email
import email.policy
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from ds_jit._errors import Error
from ds_jit._packaged import manifest


class Wheel:
    def __init__(self, file: Path, scratch: Path) -> None:
        _run_wheel("unpack", "--dest", scratch / "unpacked", file)
        (self.root,) = (scratch / "unpacked").iterdir()
        (self.info,) = self.root.glob("*.dist-info")
        self.distribution = metadata.Distribution.at(self.info)
        self.name, self.version = self.distribution.name, self.distribution.version

    def manifests(self) -> list[manifest.Manifest]:
        return [manifest.Manifest.read(folder) for folder in manifest.folders_in(self.root)]

    def add_requirement(self, requirement: str) -> None:
        file = self.info / "METADATA"
        first, rest = file.read_bytes().split(b"\n", 1)  # The rest stays as the project wrote it.
        file.write_bytes(b"\n".join([first, f"Requires-Dist: {requirement}".encode(), rest]))

    def tag_for_every_machine(self) -> None:
        file = self.info / "WHEEL"
        fields = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
        for name, value in ("Root-Is-Purelib", "true"), ("Tag", "py3-none-any"):
            del fields[name]
            fields[name] = value
        file.write_bytes(fields.as_bytes())

    def pack(self, folder: Path) -> Path:
        folder.mkdir(exist_ok=True)
        before = set(folder.iterdir())
        _run_wheel("pack", "--dest-dir", folder, self.root)
        (file,) = set(folder.iterdir()) - before
        return file


def _run_wheel(verb: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-X", "utf8", "-m", "wheel", verb, *arguments]
    away = Path(sys.prefix)  # The user's own folder may have a wheel.py.
    done = subprocess.run(command, cwd=away, capture_output=True, errors="replace", check=False)
    if done.returncode != 0:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise Error(f"cannot {verb} the wheel {arguments[-1]}: {cause}")
