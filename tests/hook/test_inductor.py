"""torch.compile on the CPU with no compiler. tests/projects has more graphs."""

from inductor_runs import compare_graphs
from support import cli, warnings_in


def test_kernels_are_built_once_and_other_graphs_run_eagerly(cache, tmp_path, monkeypatch):
    built, finished = compare_graphs(tmp_path / "first", "pointwise", "unbuildable")
    assert built == [True]
    assert ["run eagerly" in each for each in warnings_in(finished)] == [True]

    cli("prewarm", "--from", cache, "--arch=none", "--cpu=native", "-o", tmp_path / "pack.db")
    monkeypatch.setenv("DS_JIT_CACHE_DIR", str(tmp_path / "empty"))
    monkeypatch.setenv("DS_JIT_CACHE_PATH", str(tmp_path / "pack.db"))
    built, finished = compare_graphs(tmp_path / "second", "pointwise")
    assert built == [False]
    assert not warnings_in(finished)
