"""The machinery that skips a patch that does not fit, on small stand-ins for DeepSpeed."""

import contextlib
import importlib
import sys
import warnings
from types import ModuleType, SimpleNamespace

import pytest

from ds_jit import UnavailableError, _core
from ds_jit._hook import import_watcher, patching, skipped
from ds_jit._hook.patcher import Patcher
from ds_jit.deepspeed.adapters import triton_imports
from ds_jit.deepspeed.ops import builders
from ds_jit.deepspeed.patches import ONLY_ON_WINDOWS, PATCHES, Patch
from support import python, warnings_in


@pytest.fixture(autouse=True)
def log(monkeypatch):
    lines = []
    monkeypatch.setattr(skipped, "_skipped", {})
    monkeypatch.setattr(_core, "log_warning", lambda text: lines.append(("warning", text)))
    monkeypatch.setattr(_core, "log_info", lambda text: lines.append(("info", text)))
    return lines


@pytest.fixture
def import_patched(tmp_path, monkeypatch):
    """Imports a module with one patch. The module can append to `events`, as can the patch."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))

    def import_patched(source, function, events=None, **options):
        home = SimpleNamespace(patch=function, events=events)
        monkeypatch.setitem(sys.modules, "ds_jit.deepspeed.trying", home)
        (tmp_path / "upstream.py").write_text(
            f"import sys\nevents = sys.modules['ds_jit.deepspeed.trying'].events\n{source}"
        )
        importlib.invalidate_caches()
        import_watcher.watch_imports([Patch("upstream", "trying.patch", **options)])
        return importlib.import_module("upstream")

    yield import_patched
    sys.modules.pop("upstream", None)


def causes():
    return [each["cause"] for each in skipped.so_far()]


@pytest.mark.parametrize(("loss", "level"), [("it is slower", "warning"), (None, "info")])
def test_a_patch_that_fails_halfway_is_undone(import_patched, log, loss, level):
    def patch(module):
        patching.replace(module, "first", "patched")
        patching.replace(module, "added", "patched")
        patching.intercept(module, "absent", lambda: None)

    module = import_patched("first = 'own'", patch, loss=loss)
    assert (module.first, hasattr(module, "added")) == ("own", False)
    assert [(kind, "absent" in text) for kind, text in log] == [(level, True)]


@pytest.mark.parametrize(
    ("in_use", "level"), [("cuda", "warning"), ("cpu", "info"), ("xpu", "info")]
)
def test_only_those_who_lose_something_are_warned(monkeypatch, log, in_use, level):
    chooser = SimpleNamespace(ds_accelerator=SimpleNamespace(_name=in_use))
    monkeypatch.setitem(sys.modules, "deepspeed.accelerator.real_accelerator", chooser)
    skipped.record(Patch("a", "b", loss="it is slower", accelerators=("cuda",)), KeyError())
    assert [kind for kind, _ in log] == [level]


def fail_before(run):
    raise KeyError("the patch's")


def fail_after(run):
    try:
        run()
    finally:
        raise KeyError("the patch's")


def swallow(run):
    with contextlib.suppress(ImportError):
        run()


def forget(run):
    return None


def just_run(run):
    run()


@pytest.mark.parametrize("around", [fail_before, fail_after, swallow, forget, just_run])
@pytest.mark.parametrize("is_broken", [False, True])
def test_a_module_runs_once_and_keeps_its_own_error(import_patched, around, is_broken):
    events = []
    source = "events.append(ImportError('its own'))\n" + "raise events[0]" * is_broken
    if is_broken:
        with pytest.raises(ImportError) as raised:
            import_patched(source, around, events, around=True)
        assert raised.value is events[0]
        assert raised.value.__context__ is None
    else:
        import_patched(source, around, events, around=True)
    assert len(events) == 1
    assert len(causes()) == (around in (fail_before, fail_after))


@pytest.mark.parametrize(("triton_works", "runs"), [(True, [True]), (False, [True, False])])
@pytest.mark.parametrize("patch_fits", [True, False])
def test_only_a_failed_import_is_retried_without_triton(
    import_patched, monkeypatch, triton_works, runs, patch_fits
):
    @contextlib.contextmanager
    def without_asking():
        try:
            yield
        finally:
            if not patch_fits and triton_works:
                raise AttributeError("is_triton_supported")

    monkeypatch.setitem(sys.modules, "deepspeed", SimpleNamespace(HAS_TRITON=True))
    monkeypatch.setattr(triton_imports, "supported_accelerator", lambda: "cuda")
    monkeypatch.setattr(
        triton_imports.fork_safety, "without_asking_the_gpu_about_triton", without_asking
    )
    events = []
    source = "events.append(sys.modules['deepspeed'].HAS_TRITON)\n"
    source += f"assert {triton_works} or not events[-1]"
    import_patched(source, triton_imports.run_or_skip, events, around=True)
    assert events == runs


@pytest.mark.parametrize("wrap", [patching.intercept, patching.amend])
def test_a_wrapper_that_fails_leaves_each_call_to_the_original(import_patched, log, wrap):
    events = []
    module = import_patched(
        "def divide(x):\n events.append(x)\n return 6 // x",
        lambda module: wrap(module, "divide", lambda *arguments: arguments[0].renamed),
        events,
        loss="it is slower",
    )
    assert [module.divide(2), module.divide(x=3)] == [3, 2]
    with pytest.raises(ZeroDivisionError) as raised:
        module.divide(0)
    assert raised.value.__context__ is None
    assert events == [2, 3, 0]
    assert [kind for kind, _ in log] == ["warning"]


@pytest.mark.parametrize("wrap", [patching.intercept, patching.amend])
def test_a_guard_that_fails_raises_for_that_call_alone(import_patched, wrap):
    module = import_patched(
        "def double(x): return 2 * x",
        lambda module: wrap(module, "double", lambda *given: given[-1].bit_length() and None),
        guards="doubling",
    )
    with pytest.raises(UnavailableError, match=r"doubling could give wrong .*bit_length.*upgrade"):
        module.double(1.5)
    assert module.double(2) == (4 if wrap is patching.intercept else None)


def test_a_module_that_imports_ds_jit_halfway_is_patched_once_it_has_run(import_patched, tmp_path):
    import_patched("", lambda module: patching.replace(module, "late", module.late + 1))
    source = "import sys\nfrom ds_jit._hook import import_watcher\n"
    source += "from ds_jit.deepspeed import patches\n"
    source += "import_watcher.watch_imports([patches.Patch('halfway', 'trying.patch')])\nlate = 1"
    (tmp_path / "halfway.py").write_text(source)
    importlib.invalidate_caches()
    module = importlib.import_module("halfway")
    importlib.util.find_spec("any_later_import")
    assert sys.modules.pop("halfway").late == module.late == 2


@pytest.mark.parametrize(
    ("choose", "error"),
    [
        (lambda: lambda: 1 // 0, ZeroDivisionError),
        (lambda: warnings.warn("", stacklevel=1), UserWarning),
    ],
)
@pytest.mark.filterwarnings("error")
def test_errors_that_are_meant_for_the_caller_reach_it(choose, error):
    module = SimpleNamespace(work=lambda: pytest.fail("the original ran"))
    patching.intercept(module, "work", choose)
    with pytest.raises(error):
        module.work()
    assert not causes()


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("def run(self, b, a): return a", "run takes (self, b, a), not (self, a, b)"),
        ("run = staticmethod(lambda a, b: a)", "run is a staticmethod, not a plain function"),
    ],
)
def test_a_function_of_another_shape_is_not_wrapped(import_patched, method, cause):
    module = import_patched(
        f"class Engine:\n {method}",
        lambda module: patching.intercept(module.Engine, "run", lambda self, a, b: lambda: b),
    )
    assert module.Engine().run(a=1, b=2) == 1
    assert causes() == [cause]


def test_builders_keep_their_own_subclass_initializer(import_patched):
    source = """class OpBuilder:
        def __init_subclass__(cls, tag): events.append(tag)"""
    events = []

    class Builder(import_patched(source, builders.patch, events).OpBuilder, tag="own"):
        def load(self):
            return "loaded"

    assert (events, Builder().load(), Builder.load._ds_jit_hook) == (["own"], "loaded", True)


@pytest.mark.parametrize(
    ("version", "excused"),
    [
        ("0.14.0", {"original_muon", "fpdt_layer", "torch"}),
        ("0.16.9", {"original_muon"}),
        ("0.18.9", set()),
        ("0.20.3", set()),
        ("1.0", set()),
    ],
)
def test_a_module_is_missed_only_in_releases_that_should_have_it(
    tmp_path, monkeypatch, version, excused
):
    package = ModuleType("deepspeed")
    package.__path__, package.__version__ = [str(tmp_path)], version
    for name in [name for name in sys.modules if name.startswith("deepspeed.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "deepspeed", package)
    (tmp_path / "env_report.py").write_text("raise SystemExit('it must not be imported')")
    everywhere = [patch for patch in PATCHES if patch not in ONLY_ON_WINDOWS]
    inside = [patch for patch in everywhere if patch.module.startswith("deepspeed.")]
    Patcher(inside).patch("deepspeed", package)
    unmissed = {patch.module for patch in inside} - {each["module"] for each in skipped.so_far()}
    assert {name.rpartition(".")[2] for name in unmissed} == {"env_report", *excused}


@pytest.mark.parametrize("imports", ["deepspeed, ds_jit", "ds_jit, deepspeed"])
def test_deepspeed_survives_the_loss_of_the_machinery_itself(tmp_path, imports):
    (tmp_path / "deepspeed.py").write_text("print('ran')")
    script = f"import sys; sys.modules['ds_jit._hook.patcher'] = None; import {imports}"
    result = python(script, env={"PYTHONPATH": tmp_path})
    assert result.stdout == "ran\n"
    assert ["reinstall ds-jit" in line for line in warnings_in(result)] == [True]
