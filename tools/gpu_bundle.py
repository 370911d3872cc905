"""Fills bundle/ with what an offline GPU machine needs to run the tests and benchmarks.

That machine must have torch, NumPy, pytest and DeepSpeed's other common dependencies. Copy the
checkout with bundle/ to it, and run `. bundle/activate` there.
"""

import argparse
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import toolchain

CHECKOUT = Path(__file__).parents[1]
BUNDLE = CHECKOUT / "bundle"
WHEELS = ["hjson", "pydantic", "tqdm"]

# A virtual environment of its own, which sees the machine's packages behind the bundle's.
ACTIVATE = """\
bundle_home=$(mktemp -d)
python3 -m venv --without-pip "$bundle_home"
python3 -c 'import site; print(*site.getsitepackages(), sep="\\n")' \\
  > "$(echo "$bundle_home"/lib/*/site-packages)/machine.pth"
. "$bundle_home/bin/activate"
python -m pip install -q --no-index --no-deps --ignore-installed bundle/*.whl
"""


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, cwd=CHECKOUT)


def main(version: str) -> None:
    shutil.rmtree(BUNDLE, ignore_errors=True)
    python = toolchain.fetch(f"python{version}") / "bin/python"
    build_dir = f"build-dir=build/python{version}"
    run("uv", "build", "-q", "--wheel", "--python", python, "-C", build_dir, "-o", BUNDLE)

    pip = (sys.executable, "-m", "pip", "-q")
    platform = ("--python-version", version, "--platform", "manylinux2014_x86_64")
    run(*pip, "download", "--only-binary=:all:", *platform, "-d", BUNDLE, *WHEELS)
    deepspeed = f"deepspeed=={metadata.version('deepspeed')}"
    run(*pip, "wheel", "--no-deps", "-w", BUNDLE, deepspeed)
    (BUNDLE / "activate").write_text(ACTIVATE)
    print(f"{BUNDLE}: {sum(file.stat().st_size for file in BUNDLE.iterdir()) / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="3.12", help="that machine's version (default: 3.12)")
    main(parser.parse_args().python)
