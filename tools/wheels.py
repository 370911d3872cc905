"""Builds the sdist, and a manylinux_2_28 wheel for each Python, in dist/."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import toolchain

CHECKOUT = Path(__file__).parents[1]
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
PLATFORM = "manylinux_2_28_x86_64"


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, cwd=CHECKOUT)


def build_wheel(version: str, destination: Path) -> None:
    python = toolchain.fetch(f"python{version}") / "bin/python"
    with tempfile.TemporaryDirectory() as scratch:
        build_dir = f"build-dir=build/python{version}"
        run("uv", "build", "--wheel", "--python", python, "-C", build_dir, "-o", scratch)
        # Fails if the wheel needs anything newer than that platform has.
        repair = ("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "-w", destination)
        run(*repair, *Path(scratch).glob("*.whl"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=PYTHONS)
    for each in parser.parse_args().python:
        build_wheel(each, CHECKOUT / "dist")
    run("uv", "build", "-q", "--sdist", "-o", CHECKOUT / "dist")
