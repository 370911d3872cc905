"""ds_jit.inject against the model left alone, for every family and a spread of releases."""

import os
import sys

import pytest

from injected import with_transformers
from support import PROGRAMS, older_releases, printed_json, run, without_toolchain

# Of the results' spread. The model left alone rounds at least as much as the kernels do.
TOLERANCES = {"float32": 1e-4, "float16": 0.02, "bfloat16": 0.15}
RELEASES = [*older_releases("4.31.0", "4.36.2", "4.43.4", "4.52.1", "4.54.1", "4.57.6")]
RELEASES += ["4.51.3", "installed"]


@pytest.mark.parametrize("release", RELEASES)
def test_every_use_gives_what_the_model_alone_gives(release, device):
    on_gpu = device == "cuda"
    dtypes = list(TOLERANCES) if on_gpu else ["float32"]
    hidden = without_toolchain() if on_gpu and os.name != "nt" else []
    program = [sys.executable, PROGRAMS / "generate_in_every_way.py", device, *dtypes]
    env = {"OMP_NUM_THREADS": 1, **({} if release == "installed" else with_transformers(release))}
    finished = run(*hidden, *program, env=env)

    result = printed_json(finished)
    for dtype, errors in result["errors"].items():
        limit = TOLERANCES[dtype]
        wrong = {use: e for use, e in errors.items() if isinstance(e, str) or not e <= limit}
        assert not wrong, finished.stderr[-3000:]
        print(release, dtype, len(errors), "uses, off by at most", max(errors.values()))
    assert result["fallbacks"] == []
    assert result["unchecked"] == []
    assert any("generation::project" in kernel for kernel in result["kernels"]) == on_gpu
