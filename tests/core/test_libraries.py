"""A package that ships kernels: declaring them, compiling them with no GPU, and prewarming them."""

import json
import pickle
import re

import numpy
import pytest
import torch

import ds_jit
from support import HEADER, advice_in, cli, python

SOURCE = f"""{HEADER}
template <class T> DS_JIT_KERNEL twice(int64_t i, T* x) {{ x[i] *= 2; }}
#ifdef __CUDACC__
__global__ void spilling(int* x) {{
  __shared__ int staged[100];
  int local[300];
  for (int& each : local) each = *x++;
  staged[threadIdx.x] = local[*x];
  __syncthreads();
  *x = staged[*x];
}}
#endif"""
MODULE = f"""
import ds_jit
_program = ds_jit.Program({SOURCE!r}, name="mylib.cu")
KERNELS = [_program.kernel("twice", dtypes=["float32", "bfloat16"]), _program.kernel("spilling")]
UNDECLARED = ds_jit.Program({SOURCE!r}, name="other.cu").kernel("twice")
"""
PROGRAM = ds_jit.Program(SOURCE)


@pytest.fixture
def installed(tmp_path, cache):
    """The environment of a process in which the package is installed."""
    files = {
        "mylib/__init__.py": "",
        "mylib/kernels.py": MODULE,
        "my_lib-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: my-lib\nVersion: 1\n",
        "my_lib-1.dist-info/entry_points.txt": "[ds_jit.kernels]\nmy-lib = mylib.kernels:KERNELS\n",
    }
    for name, text in files.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_text(text)
    return {"PYTHONPATH": tmp_path / "site"}


def run_without_compiling(installed, kernel, dtype, device="cpu", status=0, **env):
    script = f"""
        import torch
        from mylib.kernels import KERNELS, UNDECLARED
        x = torch.ones(3, dtype=torch.{dtype}, device={device!r})
        {kernel}[3](x)
        assert x.tolist() == [2, 2, 2]"""
    return python(script, env={**installed, "DS_JIT_COMPILE": "never", **env}, status=status)


@pytest.mark.parametrize("name", ["my_lib", "mylib.kernels:KERNELS"])
def test_a_pack_of_a_library_serves_a_job_that_may_not_compile(installed, name, device, tmp_path):
    arch = "{}.{}".format(*torch.cuda.get_device_capability()) if device == "cuda" else "9.0"
    options = [
        "--ops",
        name,
        "--arch",
        f"7.5,{arch}+PTX",
        "--cpu=x86-64",
        "-o",
        tmp_path / "pack.db",
    ]
    with_no_gpu = {**installed, "CUDA_VISIBLE_DEVICES": ""}
    result = json.loads(cli("prewarm", "--json", *options, env=with_no_gpu).stdout)
    assert result["compiled"] == 2 + 3 * len(result["drivers"])
    cli("prewarm", "--check", *options, env=with_no_gpu)

    only_the_pack = {
        "DS_JIT_CACHE_DIR": tmp_path / "new",
        "DS_JIT_CACHE_PATH": tmp_path / "pack.db",
    }
    run_without_compiling(installed, "KERNELS[0]", "bfloat16", device, **only_the_pack)


@pytest.mark.parametrize(
    ("kernel", "dtype", "options"),
    [
        ("KERNELS[0]", "float32", "--ops my-lib --"),
        ("KERNELS[0]", "float16", "--ops my-lib --dtypes float16"),
        ("UNDECLARED", "int32", "--ops mylib.kernels:UNDECLARED --dtypes int32"),
    ],
)
def test_a_miss_gives_the_command_that_mends_it(installed, kernel, dtype, options, device):
    missed = run_without_compiling(installed, kernel, dtype, device, status=1)
    assert re.search(f"CacheMissError: .*`ds-jit prewarm {options}", missed.stderr)
    cli(*advice_in(missed.stderr), env=installed)
    run_without_compiling(installed, kernel, dtype, device)


def test_a_miss_of_an_op_or_of_a_script_s_own_kernel(cache, monkeypatch):
    monkeypatch.setenv("DS_JIT_COMPILE", "never")
    with pytest.raises(ds_jit.CacheMissError, match=r"No imported module declares .* --from"):
        ds_jit.Program(SOURCE, name="own").kernel("twice")[1](torch.ones(1))

    script = """
        import ds_jit, torch
        weight = torch.ones(1, requires_grad=True)
        weight.grad = torch.ones(1)
        ds_jit.optim.Lion([weight]).step()"""
    cli(*advice_in(python(script, status=1).stderr))
    python(script)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--ops mylib.missing:K", "cannot load mylib.missing:K (ModuleNotFoundError"),
        ("--ops mylib.kernels:K", "has no attribute 'K'"),
        ("--ops mylib.kernels:_program", "is a Program that is not a list of kernels"),
        ("--ops mylib.kernels:UNDECLARED", "twice is a template that declares no dtypes"),
        ("--ops my-lib --dtypes float7", "dtypes has 'float7'; choose from bool"),
        ("--ops cpu_adam --dtypes float32", "name the library with --ops"),
        ("--ops otherlib", "entry point"),
    ],
)
def test_a_wrong_name_is_refused_before_anything_is_compiled(installed, options, message, cache):
    result = cli("prewarm", "--arch=8.0", *options.split(), env=installed, status=None)
    assert result.returncode != 0
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(cache.rglob("*.db"))


def test_compile_describes_each_binary_and_fills_the_cache(cache, monkeypatch):
    twice = PROGRAM.kernel("twice", dtypes=[numpy.float16, torch.int16, "half", numpy.dtype("f8")])
    binaries = pickle.loads(pickle.dumps(twice)).compile(arch="8.0+PTX", cpu=["native"])
    types = ["ds_jit::half", "int16_t", "double"]
    targets = ["sm_80", "compute_80", ds_jit._core.cpu_target()]
    assert [(each["kernel"], each["target"]) for each in binaries] == [
        (f"twice<{name}>", target) for name in types for target in targets
    ]
    assert [bool(each["registers"]) for each in binaries] == [True, False, False] * 3

    monkeypatch.setenv("DS_JIT_COMPILE", "never")
    assert twice.compile(arch="8.0+PTX", cpu="native") == binaries
    x = torch.ones(2, dtype=torch.int16)
    twice[2](x)
    assert x.tolist() == [2, 2]


def test_compile_shows_shared_and_local_memory():
    (binary,) = PROGRAM.kernel("spilling").compile(arch=9.0, cpu="all")
    assert (binary["shared_bytes"], binary["local_bytes"]) == (400, 1200)
    assert 8 <= binary["registers"] <= 255


def test_compile_finds_an_error_that_only_one_device_has():
    source = f"{HEADER}DS_JIT_KERNEL k(int64_t i, int* x) {{ *x = threadIdx.x; }}"
    with pytest.raises(ds_jit.CompileError, match="threadIdx"):
        ds_jit.Program(source).kernel("k").compile(arch="8.0", cpu="x86-64")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: PROGRAM.kernel("twice", dtypes="float32"), TypeError, "pass a list"),
        (lambda: PROGRAM.kernel("twice", dtypes=[torch.complex64]), ValueError, "choose from"),
        (
            lambda: PROGRAM.kernel("twice<int>", dtypes=["int32"]),
            ValueError,
            "no dtypes to declare",
        ),
        (lambda: PROGRAM.kernel("spilling").compile(cpu="all"), ValueError, "name a GPU"),
        (lambda: PROGRAM.kernel("twice").compile(arch="fast"), ValueError, "arch: "),
    ],
)
def test_bad_declarations_and_targets(call, error, message):
    with pytest.raises(error, match=message):
        call()
