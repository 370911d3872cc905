"""Fills bundle/ with what an offline GPU machine needs to run the tests and benchmarks.

That machine must have torch, NumPy, pytest, transformers and accelerate. Copy the checkout with
bundle/ to it, and run `. bundle/activate` there.
"""

import argparse
import shutil
import sys
from importlib import metadata

from wheels import CHECKOUT, PYTHONS, build_wheel, run

sys.path.append(str(CHECKOUT / "benchmarks"))
import packages

BUNDLE = CHECKOUT / "bundle"
INDEX = BUNDLE / "index"
WHEELS = ["hjson", "pydantic", "py-cpuinfo"]
CUDA_HEADERS = ["nvidia-cuda-cccl", "nvidia-cuda-crt"]  # What ds-jit[headers] adds to torch's.
DEPENDENCIES = [each for each in metadata.requires("ds-jit") or () if ";" not in each]
OLDER_DEEPSPEEDS = ["0.15.0", "0.18.9"]

# A virtual environment of its own, which sees the machine's packages behind the bundle's.
ACTIVATE = """\
bundle_home=$(mktemp -d)
chmod 755 "$bundle_home"
python3 -m venv --without-pip "$bundle_home"
python3 -c 'import site; print(*site.getsitepackages(), sep="\\n")' \\
  > "$(echo "$bundle_home"/lib/*/site-packages)/machine.pth"
. "$bundle_home/bin/activate"
export PIP_NO_INDEX=1 PIP_FIND_LINKS="$PWD/bundle/index" PACK_FOR_TESTS="$PWD/bundle/kernels.db"
python -m pip install -q --no-deps --ignore-installed bundle/*.whl
"""


def main(version: str) -> None:
    shutil.rmtree(BUNDLE, ignore_errors=True)
    build_wheel(version, BUNDLE)

    pip = (sys.executable, "-m", "pip", "-q")
    wheels = (
        "--only-binary=:all:",
        "--python-version",
        version,
        "--platform",
        "manylinux2014_x86_64",
    )
    run(*pip, "download", *wheels, "-d", BUNDLE, *WHEELS, *CUDA_HEADERS, *DEPENDENCIES)
    run(*pip, "wheel", "--no-deps", "-w", BUNDLE, f"deepspeed=={metadata.version('deepspeed')}")

    # For the tests of `ds-jit install-deepspeed`, of injection, and of a pack made without a GPU.
    run(*pip, "download", *wheels, "-d", INDEX, "setuptools")
    for older in OLDER_DEEPSPEEDS:
        run(
            *pip,
            "download",
            "--no-deps",
            "--no-binary=deepspeed",
            "--use-pep517",
            "-d",
            INDEX,
            f"deepspeed=={older}",
        )
    for release, needs in packages.REQUIREMENTS.items():
        if not release.startswith("deepspeed"):
            run(*pip, "download", "--no-deps", *wheels, "-d", INDEX, release, *needs)
    run(
        "ds-jit",
        "prewarm",
        "--ops=cpu_adam,fused_adam",
        "--arch=8.0,9.0",
        "--cpu=x86-64-v3",
        "-o",
        BUNDLE / "kernels.db",
    )

    (BUNDLE / "activate").write_text(ACTIVATE)
    print(f"{BUNDLE}: {sum(file.stat().st_size for file in BUNDLE.rglob('*')) / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", choices=PYTHONS, default="3.12", help="that machine's version")
    main(parser.parse_args().python)
