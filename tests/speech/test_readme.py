"""The README's commands for text-to-speech, as they are written, in an empty environment."""

import os
import re
import shlex
import shutil
import sysconfig
import wave
from pathlib import Path

import numpy as np
import pytest

import toolchain
from environments import Environment
from support import CHECKOUT, run


@pytest.fixture
def environment(tmp_path):
    """Its Python is from a conda environment that has FFmpeg."""
    conda = toolchain.fetch(f"ffmpeg-python{sysconfig.get_python_version()}")
    run(conda / "bin/python", "-m", "venv", tmp_path / "venv")
    yield Environment(tmp_path / "venv")
    shutil.rmtree(tmp_path / "venv")


def write_voice(path, rate=16000):
    seconds = np.arange(2 * rate) / rate
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((9000 * np.sin(1400 * seconds**1.5)).astype("<i2").tobytes())


def samples_of(path):
    with wave.open(str(path)) as file:
        assert file.getparams()[:3] == (1, 2, 24000)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(float)


def test_xtts_reads_a_voice_and_writes_speech(environment, tmp_path):
    readme = (CHECKOUT / "README.md").read_text()
    (commands,) = re.findall(r"with XTTS, run these.*?```sh\n(.*?)```", readme, re.S)

    (wheel,) = CHECKOUT.glob("build/wheel/*.whl")
    script = f"pip install torch {shlex.quote(str(wheel))}\nds-jit enable\n{commands}"
    activated = {"PATH": f"{environment.scripts}:{os.defpath}", "VIRTUAL_ENV": environment.root}
    run("sh", "-ec", script, env=activated, timeout=1800)

    write_voice(tmp_path / "voice.wav")
    environment.run(Path(__file__).with_name("programs") / "clone_voice.py", tmp_path)
    plain, injected = (samples_of(tmp_path / f"{name}.wav") for name in ("plain", "injected"))
    assert len(plain) > 5000
    assert plain.std() > 10
    assert injected == pytest.approx(plain, abs=0.02 * plain.std() + 1)
