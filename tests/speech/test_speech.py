"""Text-to-speech applications with `use_deepspeed=True`, against themselves without it."""

import os
import sys
from pathlib import Path

import pytest

import packages
from support import SUPPORT, printed_json, run, without_toolchain

# Of the results' spread. Tokens must be equal.
TOLERANCES = {"float32": 1e-3, "float16": 0.02}


@pytest.mark.parametrize(
    ("program", "transformers"),
    [("coqui.py", "4.57.6"), ("tortoise_tts.py", "4.31.0"), ("index_tts.py", "4.52.1")],
)
def test_the_application_agrees_with_itself(program, transformers, device):
    if device == "cpu" and program == "tortoise_tts.py":
        pytest.skip("tortoise-tts uses DeepSpeed only on a GPU")
    folders = [packages.installed(f"transformers=={transformers}"), SUPPORT]
    folders.append(packages.FOLDER / "speech")
    env = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "DS_ACCELERATOR": device}
    command = [sys.executable, Path(__file__).with_name("programs") / program, device]
    result = printed_json(run(*without_toolchain(), *command, env=env))

    print(result)
    assert result["fallbacks"] == []
    assert result["used_kernels"] == (device == "cuda")
    assert result["errors"]
    for name, error in result["errors"].items():
        assert error <= TOLERANCES["float16" if "half" in name else "float32"], name
