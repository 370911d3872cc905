import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest

import ds_jit
from ds_jit import _core

SUPPORT = Path(__file__).parent
PROGRAMS = SUPPORT / "programs"
CHECKOUT = Path(__file__).parents[2]
# As text, so that a script's path, modules and names stay its own.
WAIT_FOR_GLOO = f"exec({(PROGRAMS / 'gloo_exit.py').read_text()!r}, {{}})\n"

HEADER = "#include <ds_jit/kernel.h>\n"
SAXPY = """
#include <ds_jit/kernel.h>
DS_JIT_KERNEL saxpy(int64_t i, float a, ds_jit::span<const float> x, ds_jit::span<float> y) {
  y[i] += a * x[i];
}"""


def kernel(parameters, body="", before="", **options):
    source = f"{HEADER}{before} DS_JIT_KERNEL k(int64_t i, {parameters}) {{ {body} }}"
    return ds_jit.Program(source, **options).kernel("k")


def shipped_gpu_kernels(architecture, ops=None):
    return {
        name
        for op in ops or _core.op_names()
        for name, (_, _, least) in zip(
            _core.op_variants(op, "cuda"), _core.op_kernels(op, "cuda"), strict=True
        )
        if least <= architecture
    }


def run(*command, env=None, status=0, cwd="/", timeout=600):
    """A None in `env` unsets that variable; a `status` of None accepts any."""
    merged = {k: str(v) for k, v in {**os.environ, **(env or {})}.items() if v is not None}
    result = subprocess.run(
        [str(word) for word in command],
        env=merged,
        cwd=cwd,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    assert status in (None, result.returncode), result.stdout[-3000:] + result.stderr[-6000:]
    return result


def python(code, *, under=(), **options):
    script = WAIT_FOR_GLOO + textwrap.dedent(code).removeprefix("\n")
    return run(*under, sys.executable, "-c", script, **options)


def cli(*arguments, under=(), **options):
    return run(*under, sys.executable, "-m", "ds_jit", *arguments, **options)


def older_releases(*releases):
    return [pytest.param(each, marks=pytest.mark.older_release) for each in releases]


def printed_json(result):
    """The last line of output that is a JSON object: DeepSpeed prints there too."""
    return json.loads([line for line in result.stdout.splitlines() if line.startswith('{"')][-1])


def warnings_in(result):
    return [line for line in result.stderr.splitlines() if line.startswith("[ds_jit warning]")]


def advice_in(text):
    """The arguments of the last prewarm command that a message gives, as a shell splits them."""
    command = re.findall(r"`ds-jit (prewarm .*?)`", text)[-1]
    return shlex.split(command.replace("\\", "/") if os.name == "nt" else command)


def assert_matches_torch(result, kernel, tolerance=1e-5):
    trained = printed_json(result)
    assert trained["losses"] == pytest.approx(trained["expected"], rel=tolerance)
    assert trained["losses"][-1] < 0.7 * trained["losses"][0]
    assert [loaded["name"].split(":")[0] for loaded in trained["stats"]["kernels"]] == [kernel]
    assert not trained["package"].startswith(str(CHECKOUT / "python"))
    return trained


def assert_nvme_changes_nothing(result, device):
    trained = printed_json(result)
    assert trained["device"] == device
    assert trained["swapped"] == [False, True], "the parameters and the optimizer have files"
    assert trained["losses"] == pytest.approx(trained["expected"], rel=1e-4)
    assert trained["losses"][-1] < 0.9 * trained["losses"][0]
    assert trained["resumed"] == trained["losses"][3:]


def assert_quiet_probes(result):
    """For a run of programs/probe.py."""
    probed = printed_json(result)
    assert probed["answers"]["cpu_adam"] is probed["answers"]["fused_adam"] is True
    assert probed["answers"].items() <= probed["recorded"].items()
    assert not [line for line in probed["started"] if re.search(r"cc\b|\+\+|clang|ninja", line)]
    assert not re.search(
        r"aio|cufile|nvcc|\[WARNING\] \x1b|Traceback",
        result.stdout.rpartition('{"ans')[0] + result.stderr,
    )


def own_mounts():
    """A command prefix under which a process may mount things that nobody else sees."""
    prefix = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if run(*prefix, "true", status=None).returncode != 0:
        pytest.skip("this system does not allow mount namespaces")
    return prefix


def without_toolchain(python=sys.executable):
    """A command prefix under which no compiler, linker, ninja, toolkit or header can be reached."""
    return [*own_mounts(), python, PROGRAMS / "without_toolchain.py"]


def stored_binaries(cache):
    for single in cache.rglob("*.db"):
        with closing(sqlite3.connect(single)) as database:
            yield database.execute("SELECT binary FROM entries").fetchone()[0]
