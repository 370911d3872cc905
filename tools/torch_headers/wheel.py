"""Fetches the wheel of torch that the headers and the schemas come from."""

import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

# The wheel for macOS is the smallest, has the same headers, and brings no CUDA.
VERSION = "2.16.0"
PLATFORM = "macosx_14_0_arm64"
PYTHON = "cp312"
SHA256 = "c37a42e09e3cf742c4c17f7dd55bee2165025c4bc57162112e200f9dfa3f5af2"


def fetch() -> Path:
    """Downloads it once, into the folder that holds the toolchains."""
    cache = platformdirs.user_cache_path("ds_jit-build")
    wheel = cache / f"torch-{VERSION}-{PYTHON}-{PYTHON}-{PLATFORM}.whl"
    if not wheel.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            pin = Path(folder, "requirements.txt")
            pin.write_text(f"torch=={VERSION} --hash=sha256:{SHA256}\n")
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            target = ["--platform", PLATFORM, "--python-version", PYTHON.removeprefix("cp")]
            subprocess.run([*download, *target, "-r", str(pin), "-d", folder], check=True)
            Path(folder, wheel.name).replace(wheel)
    return wheel
