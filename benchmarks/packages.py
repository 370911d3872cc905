"""Older releases of packages, each in a folder of its own to put on PYTHONPATH."""

import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

FOLDER = Path(__file__).parents[1] / "build/packages"

# What each needs besides, where the test environment's version will not do.
REQUIREMENTS = {
    "deepspeed==0.18.9": [],
    "transformers==4.43.4": ["tokenizers==0.19.1", "huggingface-hub==0.36.0"],
    "transformers==4.44.2": ["tokenizers==0.19.1", "huggingface-hub==0.36.0"],
    "transformers==4.48.3": ["tokenizers==0.21.4", "huggingface-hub==0.36.0"],
    "transformers==4.51.3": ["tokenizers==0.21.4", "huggingface-hub==0.36.0"],
}


def installed(release: str) -> Path:
    target = FOLDER / release.replace("==", "-")
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            pip = [
                sys.executable,
                "-m",
                "pip",
                "install",
                "-q",
                "--no-deps",
                "--no-build-isolation",
            ]
            subprocess.run(
                [*pip, "--target", str(target), release, *REQUIREMENTS[release]],
                env={**os.environ, "DS_ACCELERATOR": "cpu"},
                check=True,
            )
    return target
