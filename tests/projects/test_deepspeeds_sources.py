"""The ops that run from DeepSpeed's sources, compiled with no toolchain and no GPU."""

import json

import pytest

import packages
from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES
from support import cli, printed_json, python, without_toolchain

# The least number of objects and kernels.
SIZES = {"fused_glu": 10, "inference_core_ops": 200, "ragged_ops": 2}


def sandbox():
    return [*without_toolchain(), "--keep-wheels-headers"]  # Those of ds-jit[headers].


@pytest.mark.parametrize("name", FROM_SOURCES)
def test_every_kernel_compiles_into_a_pack_that_needs_no_compiler_or_header(name, tmp_path):
    options = [
        "prewarm",
        "--ops",
        name,
        "--arch",
        "9.0",
        "--cpu",
        "native",
        "-o",
        tmp_path / "a.db",
    ]
    built = json.loads(cli(*options, "--json", under=sandbox(), timeout=3600).stdout)
    assert built["kernels"] >= SIZES.get(name, 90)

    elsewhere = {"DS_JIT_CACHE_DIR": tmp_path / "empty"}
    cli(*options, "--check", env=elsewhere, under=without_toolchain())
    script = f"""
        import ds_jit, json
        ds_jit.add_cache({str(tmp_path / "a.db")!r})
        ds_jit.load({name!r})
        print(json.dumps(ds_jit.stats()))
    """
    assert printed_json(python(script, env=elsewhere, under=without_toolchain()))["compiled"] == 0


@pytest.mark.parametrize("name", ["inference_core_ops", "ragged_ops", "transformer"])
def test_an_older_release_links_and_each_kernel_template_compiles(name):
    """Its builders ask nvcc for its version."""
    script = f"""
        import ds_jit, deepspeed
        from ds_jit import _core
        from ds_jit.deepspeed.ops import ops_by_name
        assert deepspeed.__version__.startswith("0.18.9")
        jobs = {{job.kernel.partition("<")[0]: job for job in ops_by_name.jobs_of({name!r})}}
        tasks = _core.plan([], [], list(jobs.values()), [], _core.gpus("8.0"))[0]
        work = _core.Prewarm(tasks)
        for task in range(len(tasks)):
            work.run(task)
        assert all(job.is_cached() for job in jobs.values())
    """
    older = {"PYTHONPATH": packages.installed("deepspeed==0.18.9")}
    python(script, env=older, under=sandbox())
