"""The page of benchmarks shows the stored results, with their losses."""

import render
import results
from results import Row

MACHINE = Row("machine", "A GPU", {"ds_jit": 1.0}, moved={"cuda": 100e9})


def test_the_page_is_what_the_results_give():
    page = render.PAGE.read_text(encoding="utf-8")
    assert render.rendered(page, results.read(render.RESULTS)) == page


def test_a_row_is_judged_by_its_best_peer_and_a_loss_is_marked():
    won = Row("Sums", "small", {"torch": 3e-6, "ds_jit": 1.5e-6})
    lost = Row("Sums", "large", {"ds_jit": 2, "torch": 9, "Triton": 1}, moved={"cuda": 50e9})
    assert render.table("Sums", [MACHINE, won, lost]).splitlines() == [
        "| | ds_jit | torch | Triton | Lead | Bandwidth |",
        "|---|---|---|---|---|---|",
        "| small | 1.5 µs | 3 µs | | 2.00x | |",
        "| large | 2 s | 9 s | 1 s | **0.50x** | 25% |",
    ]
    assert render.table("losses", [won, lost]).splitlines()[2:] == [
        "| Sums: large | Triton | 0.50x |"
    ]
