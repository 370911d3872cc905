"""Builds the sdist, and a manylinux_2_28 wheel for each Python, in dist/."""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import toolchain

CHECKOUT = Path(__file__).parents[1]
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
PLATFORM = "manylinux_2_28_x86_64"
TOOLS = CHECKOUT / "build/packages/build"


def run(*command: object, **variables: str) -> None:
    words = [str(word) for word in command]
    subprocess.run(words, check=True, cwd=CHECKOUT, env=os.environ | variables)


def build_wheel(version: str, destination: Path) -> None:
    python = toolchain.fetch(f"python{version}") / "bin/python"
    # The paths of an isolated build's tools change each time, and everything is compiled again.
    # With fixed paths, the wheels share what does not depend on Python.
    shutil.rmtree(TOOLS, ignore_errors=True)
    run("uv", "pip", "install", "-q", "--python", python, "--target", TOOLS, "--group", "build")
    with tempfile.TemporaryDirectory() as scratch:
        build = ("uv", "build", "--wheel", "--no-build-isolation", "--python", python)
        run(*build, "-C", "build-dir=build/manylinux", "-o", scratch, PYTHONPATH=str(TOOLS))
        # Fails if the wheel needs anything newer than that platform has.
        repair = ("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "-w", destination)
        run(*repair, *Path(scratch).glob("*.whl"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=PYTHONS)
    for each in parser.parse_args().python:
        build_wheel(each, CHECKOUT / "dist")
    run("uv", "build", "-q", "--sdist", "-o", CHECKOUT / "dist")
