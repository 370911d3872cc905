"""Other releases of packages, each in a folder of its own to put on PYTHONPATH."""

import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

FOLDER = Path(__file__).parents[1] / "build/packages"

# Each release of transformers refuses a newer tokenizers than this one. The tests' models have no
# tokenizer, and the old ones have no wheels for a new Python, so only the version is put there.
_TOKENIZERS = {
    "4.31.0": "0.13.3",
    "4.36.2": "0.15.2",
    "4.43.4": "0.19.1",
    "4.44.2": "0.19.1",
    "4.48.3": "0.21.4",
    "4.51.3": "0.21.4",
    "4.52.1": "0.21.4",
    "4.54.1": "0.21.4",
    "4.57.6": "0.22.2",
}

# Kept out of the environment, since DeepSpeed would import it whenever it injects.
DIFFUSERS = "diffusers==0.43.0"

# Its headers are for DeepSpeed's own build of evoformer_attn.
CUTLASS = "nvidia-cutlass==4.2.0.0"

# What each needs besides, where the test environment's version will not do.
REQUIREMENTS: dict[str, list[str]] = {
    "deepspeed==0.18.9": [],
    DIFFUSERS: [],
    CUTLASS: [],
    **{
        f"transformers=={version}": ["huggingface-hub==0.36.0", "kernels==0.6.2"]
        for version in _TOKENIZERS
    },
}


def installed(release: str) -> Path:
    name, version = release.split("==")
    target = FOLDER / f"{name}-{version}"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
            needs = REQUIREMENTS.get(release, [])
            subprocess.run(
                [*pip, "--no-build-isolation", "--target", target, release, *needs],
                env={**os.environ, "DS_ACCELERATOR": "cpu"},
                check=True,
            )
            if name == "transformers":
                _declare(target, "tokenizers", _TOKENIZERS[version])
    return target


def _declare(target: Path, name: str, version: str) -> None:
    folder = target / f"{name}-{version}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
