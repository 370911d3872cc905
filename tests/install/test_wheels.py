"""`ds-jit wheel`, and what its wheels can do once they are unpacked."""

import json
import os
import shutil
import zipfile

import pytest

import ds_jit
import sample_projects
from ds_jit import _cli
from ds_jit._packaged.manifest import Manifest
from ds_jit._packaged.units import units_of
from sample_projects import GREETING, HALVER, SETUP
from support import cli, own_mounts, python, without_toolchain

pytestmark = pytest.mark.xdist_group("wheels")

USE = f"""
import halver, halver_plain, torch
x = torch.ones(4, device=DEVICE)
halver.halve(x)
assert x.eq(0.5).all()
assert torch.ops.halver.answer() == 42
assert torch.ops.halver.cuda() == int(float(torch.version.cuda or 12))
assert (halver_plain.text, halver_plain.generated) == ({GREETING!r}, 7)
assert halver.__doc__ == "Halves." and halver._C.__name__ == "halver._C"
import halver._ops  # Starting it again would define its operator twice.
"""


def hidden():
    return [] if os.name == "nt" else without_toolchain()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("halver")
    project = sample_projects.write(folder / "a project", HALVER)
    sample_projects.write(project, {"build/lib/halver/stale.py": ""})
    if os.name != "nt":  # A wheel holds no links, so their targets are copied.
        (project / "with space").rename(project / "linked")
        (project / "with space").symlink_to("linked")
    built = cli("wheel", project, "--wheel-dir", folder, "--json", under=hidden())
    assert all((project / name).read_text("utf-8") == text for name, text in HALVER.items())
    shutil.rmtree(project)
    (package,) = json.loads(built.stdout)["packages"]
    assert package["extensions"] == ["halver._C", "halver._ops", "halver_plain"]
    return folder / "halver-1.0-py3-none-any.whl"


@pytest.fixture
def unpacked(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    return tmp_path / "site"


def test_it_has_the_headers_for_every_gpu_and_no_others(unpacked):
    names = {path.name for path in unpacked.rglob("*")}
    assert {"kernel.cuh", "newest.h", "first.h", "generated.h"} <= names
    assert not {"unused.h", "extension.h", "pybind11.h", "stale.py"} & names
    assert "Requires-Dist: ds-jit>=" in (unpacked / "halver-1.0.dist-info/METADATA").read_text()


@pytest.mark.slow
def test_prewarm_covers_it_and_it_runs_anywhere_without_the_hook(unpacked, tmp_path, device):
    pack, env = tmp_path / "pack.db", {"PYTHONPATH": unpacked}
    arch = ["--arch=8.6"] if device == "cpu" else []
    cli("prewarm", "--ops=Halver", "--cpu=native", *arch, "-o", pack, env=env)

    moved = unpacked.rename(tmp_path / "elsewhere")
    read_only = []
    if os.name != "nt":
        mount = 'mount --bind -o ro "$0" "$0" && exec "$@"'
        read_only = [*own_mounts(), "sh", "-c", mount, moved]
    env = {"PYTHONPATH": moved, "DS_JIT_CACHE_DIR": tmp_path / "empty", "DS_JIT_CACHE_PATH": pack}
    env |= {"DS_JIT_COMPILE": "never", "DS_JIT_DISABLE": 1}
    python(USE.replace("DEVICE", repr(device)), env=env, under=read_only)


def test_prewarm_from_a_cache_adds_its_kernels(unpacked, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(unpacked)
    first, second = tmp_path / "first.db", tmp_path / "second.db"
    prewarm = ["prewarm", "--cpu=native"]
    assert _cli.main([*prewarm, "--ops=halver", "--arch=none", f"--output={first}"]) == 0
    assert _cli.main([*prewarm, f"--from={first}", "--arch=8.6", f"--output={second}"]) == 0
    check = [*prewarm, "--ops=halver", "--arch=8.6", "--check"]
    assert _cli.main([*check, f"--output={second}"]) == 0
    assert _cli.main([*check, f"--output={first}"]) == 1
    assert "halve.cu (2)" in capsys.readouterr().out


def test_report_lists_it_or_says_what_is_wrong(unpacked, monkeypatch, capsys):
    monkeypatch.syspath_prepend(unpacked)
    sample_projects.write(unpacked, {"later.ds_jit/manifest.json": '{"format": 2}'})
    monkeypatch.setenv("DS_JIT_DISABLE", "1")  # Trying DeepSpeed's patches takes seconds.
    _cli.main(["report"])
    text = capsys.readouterr().out
    assert "halver 1.0, with halver._C, halver._ops, halver_plain" in text
    assert "has format 2, of a later release; upgrade ds-jit" in text


def test_the_first_format_stays_readable(tmp_path):
    options = {"flags": ["-DN=3"], "folders": [], "includes": []}
    extension = {"sources": ["count.cpp"], "cxx": options, "cuda": options}
    manifest = {"format": 1, "name": "old", "version": "1", "root": "src"}
    files = {
        "old.ds_jit/manifest.json": json.dumps({**manifest, "extensions": {"_C": extension}}),
        "old.ds_jit/src/count.cpp": sample_projects.counter("return N;")["count.cpp"],
    }
    namespace = {"__file__": str(sample_projects.write(tmp_path, files) / "_C.py")}
    loader = '__import__("importlib").import_module("ds_jit._packaged").load'
    exec(f'{loader}(globals(), "old.ds_jit", "_C")', namespace)
    assert namespace["count"]() == 3


def test_many_files_are_read_only_when_they_have_changed_or_must_compile(tmp_path, cache):
    """A header outside the package may change unseen, so then they are always read."""
    options = {"flags": [], "folders": [], "includes": []}
    texts = {f"{n}.cpp": f'#include "step.h"\nint f{n}() {{ return STEP; }}' for n in range(8)}
    extension = {"sources": list(texts), "cxx": options, "cuda": options}
    package = Manifest(tmp_path / "many.ds_jit", "many", "1", "src", {"many": extension})
    source, outside = package.folder / "src", tmp_path / "outside.h"
    sample_projects.write(source, {**texts, "step.h": "#define STEP 1"})

    def keys():
        return [unit.key for unit in units_of(package, "many")]

    first, unread = keys(), units_of(package, "many")
    unread[0].fetch()
    assert [unit.key for unit in unread] == first
    assert [unit.is_cached() for unit in unread] == [True] + 7 * [False]

    outside.write_text("#define STEP 2")
    (source / "step.h").write_text(f'#include "{outside.as_posix()}"')
    with pytest.raises(ds_jit.Error, match=r"1\.cpp or a header of its has changed"):
        unread[1].fetch()
    second = keys()
    outside.write_text("#define STEP 3")
    assert len({*first, *second, *keys()}) == 24


def declaring(extension, before=""):
    arguments = f"ext_modules=[setuptools.Extension({extension})], py_modules=[]"
    return {"setup.py": before + SETUP.format(name="bad", arguments=arguments), "a.cpp": ""}


def requiring(tool):
    return {"pyproject.toml": f'[build-system]\nrequires = ["{tool}"]\n'}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (requiring("scikit-build-core"), "it needs CMake"),
        (requiring("Cython>=3") | {"a.pyx": ""}, "it needs Cython"),
        (requiring("maturin"), "it needs Rust"),
        (declaring("'a', ['a.cpp']", "import os; os.system('cmake .')\n"), "it needs CMake"),
        (declaring("'a', ['a.cpp'], libraries=['jpeg']"), "cannot link the library -ljpeg"),
    ],
    ids=["scikit-build", "cython", "maturin", "cmake", "library"],
)
def test_what_needs_other_tools_is_refused(files, reason, tmp_path, capsys):
    project = sample_projects.write(tmp_path / "bad", files)
    assert _cli.main(["wheel", str(project), f"--wheel-dir={tmp_path}"]) == 1
    assert reason in capsys.readouterr().err
    assert not list(tmp_path.glob("*.whl"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a package"),
        (["torch==2.1"], "never changes torch"),
        (["./no/such/folder"], "a path that exists"),
        (["name --pre"], "not a package's name"),
        (["-e", "no-such-folder"], "is not a folder"),
        ([os.path.dirname(__file__)], "has no setup.py"),
        (["name", "-C", "setting"], "KEY=VALUE"),
    ],
)
def test_wrong_usage_is_named(arguments, message, capsys):
    assert _cli.main(["install", *arguments]) == 2
    assert message in capsys.readouterr().err
