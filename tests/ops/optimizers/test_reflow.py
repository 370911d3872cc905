"""Reflow's ops, element by element against float64."""

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ds_jit
from ds_jit._check.formulas import optimizers as formulas
from support import python
from test_adam import BF16, F16, F32, assert_rounded_from

RULES = ["adam", "lion"]
PAIRS = [(F16, F32), (F16, F16), (BF16, F32), (BF16, BF16)]
LR, BETAS, EPS, DECAY, STEP = 0.01, (0.9, 0.99), 1e-8, 0.1, 3

# Around each vector width, the strip, the tile, and the point where threads take over.
EDGES = [8, 16, 32, 64, 8192, 8192 + 32, 8192 + 2048, 8192 + 4096, 65536]
SIZES = [0, 1, 2, *(edge + offset for edge in EDGES for offset in (-1, 0, 1)), 100_003]


class Reflow:
    """One optimizer of an op. A row is the gradient, the weights, the moments and the preview."""

    def __init__(self, rule, bias_correction=True, decay=DECAY, **options):
        self.rule, self.op = rule, ds_jit.load(f"reflow_cpu_{rule}")
        assert getattr(self.op, f"reflow_create_{rule}")(5, **options) == 0
        rest = (EPS, decay, bias_correction) if rule == "adam" else (decay,)
        self.settings = (5, STEP, LR, *BETAS, *rest)

    def preview(self, row, scale=1.0, **options):
        function = getattr(self.op, f"reflow_{self.rule}_update_params_halfgrad")
        assert function(*self.settings, row[1], row[0], *row[2:], scale, **options) == 0

    def commit(self, row, scale=1.0, **options):
        function = getattr(self.op, f"reflow_{self.rule}_update_state_halfgrad")
        assert function(*self.settings, row[1], row[0], *row[2:-1], scale, **options) == 0


def view_into_more(size, dtype, offset=0):
    return torch.randn(size + 96).to(dtype)[32 + offset :][:size]


def new_row(rule, size, half=BF16, moment=F32, offsets=(0, 0, 0, 0, 0)):
    types = [half, F32, moment, moment, half]
    row = [view_into_more(size, *each) for each in zip(types, offsets, strict=True)]
    row[3].square_().add_(1e-3)
    return row if rule == "adam" else [*row[:3], row[4]]


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def exact_step(rule, row, factor=1.0, decay=DECAY, **options):
    tensors = [row[0].double() * factor, *row[1:-1]]
    if rule == "adam":
        return formulas.adam(tensors, STEP, LR, BETAS, EPS, decay, **options)
    return formulas.lion(tensors, LR, BETAS, decay)


def check_step(reflow, row, exact, **options):
    """Also that nothing else changes, not even the memory around each view."""
    originals = [tensor.clone() for tensor in row]
    wholes = [tensor._base.clone() for tensor in row]
    reflow.preview(row, **options)
    assert_same(row[:-1], originals[:-1])
    reflow.commit(row, **options)
    assert_same(row[-1], row[1].to(row[-1].dtype))
    if reflow.rule == "lion":  # Where the blend is all but zero, either sign is right.
        blend = 0.9 * originals[2].double() + 0.1 * row[0].double() / options.get("scale", 1)
        exact[0] = torch.where(blend.abs() < 1e-7, row[1].double(), exact[0])
    for actual, wanted in zip(row[1:-1], exact, strict=True):
        assert_rounded_from(actual, wanted)
    for tensor, original in zip(row[1:], originals[1:], strict=True):
        tensor.copy_(original)
    assert_same([tensor._base for tensor in row], wholes)


@pytest.mark.parametrize(("half", "moment"), PAIRS, ids=str)
@pytest.mark.parametrize("rule", RULES)
def test_a_preview_is_the_rounding_of_what_is_committed(rule, half, moment):
    rows = [new_row(rule, size, half, moment) for size in SIZES]
    for offsets in [(1, 0, 0, 0, 0), (0, 3, 2, 1, 0), (0, 0, 0, 0, 1), (5, 5, 5, 5, 31)]:
        rows += [new_row(rule, size, half, moment, offsets) for size in (7, 8193, 8223, 16500)]
    special = torch.tensor([math.inf, -math.inf, math.nan, 0.0, -0.0])
    for column in range(len(rows[0]) - 1):
        rows.append(new_row(rule, 100, half, moment))
        rows[-1][column][3:8] = rows[-1][column][-5:] = special.abs() if column == 3 else special
    reflow = Reflow(rule)
    for row in rows:
        check_step(reflow, row, exact_step(rule, row))


def test_a_nan_with_a_payload_stays_a_nan():
    row = new_row("lion", 100)
    row[1].view(torch.int32).fill_(0x7FFFFFFF)
    Reflow("lion").preview(row)
    assert row[-1].isnan().all()


@pytest.mark.parametrize("adamw", [True, False])
@pytest.mark.parametrize("correct", [True, False])
@pytest.mark.parametrize("maximize", [True, False])
def test_adams_settings(adamw, correct, maximize):
    row = new_row("adam", 1000)
    factor = (-1 if maximize else 1) / 3
    exact = exact_step("adam", row, factor, decoupled=adamw, bias_correction=correct)
    check_step(Reflow("adam", correct, adamw_mode=adamw), row, exact, scale=3, maximize=maximize)


@pytest.mark.parametrize("rule", RULES)
def test_gradients_are_unscaled_and_a_negative_decay_is_ignored(rule):
    row = new_row(rule, 1000)
    check_step(Reflow(rule, decay=-1), row, exact_step(rule, row, 1 / 3, decay=0), scale=3)


@pytest.mark.parametrize("half", [F16, BF16], ids=str)
def test_accumulation(half):
    special = torch.tensor([math.inf, -math.inf, math.nan, -0.0, torch.finfo(half).max])
    for size in SIZES:
        for offsets in [(0, 0), (1, 0), (0, 3)]:
            total, term = (view_into_more(size, half, offset) for offset in offsets)
            if size >= 25:
                total[:25], term[:25] = special.repeat(5), special.repeat_interleave(5)
            expected = total._base.clone()
            expected[total.storage_offset() :][:size] = total.float() + term.float()
            assert ds_jit.load("reflow_cpu_adam").reflow_bf16_accumulate(total, term) == 0
            assert_same(total._base, expected)


@pytest.mark.parametrize("rule", RULES)
def test_workers_may_share_an_optimizer(rule):
    reflow, row = Reflow(rule, num_threads=2), new_row(rule, 400_000)
    whole = [tensor.clone() for tensor in row]
    reflow.preview(whole), reflow.commit(whole)
    pieces = list(zip(*(tensor.split(70_001) for tensor in row), strict=True))
    with ThreadPoolExecutor(3) as workers:
        list(workers.map(reflow.preview, pieces)), list(workers.map(reflow.commit, pieces))
    getattr(reflow.op, f"reflow_{rule}_memory_fence")()
    assert_same(row, whole)


@pytest.mark.linux
def test_a_workers_helpers_follow_it_whatever_torchs_thread_count():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    script = """
        import os, ds_jit, torch
        op = ds_jit.load("reflow_cpu_lion")
        p, m, g = torch.ones(1 << 22), torch.ones(1 << 22), torch.ones(1 << 22).bfloat16()
        cores = set(sorted(os.sched_getaffinity(0))[:2])

        def threads_started(num_threads, on):
            before = set(os.listdir("/proc/self/task"))
            os.sched_setaffinity(0, on)
            op.reflow_create_lion(0, num_threads=num_threads)
            op.reflow_lion_update_state_halfgrad(0, 1, 0.1, 0.9, 0.9, 0, p, g, m, 1)
            return [int(each) for each in set(os.listdir("/proc/self/task")) - before]

        assert torch.get_num_threads() == 1
        assert not threads_started(1, cores) and not threads_started(-1, {min(cores)})
        [helper] = threads_started(-1, cores)
        os.sched_setaffinity(helper, {min(cores)})
        for _ in range(1000):  # On a busy machine, the caller may finish before the helper wakes.
            if os.sched_getaffinity(helper) != cores:
                assert not threads_started(8, cores)
        assert os.sched_getaffinity(helper) == cores
    """
    python(script, env={"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"})


@pytest.mark.parametrize(
    ("column", "spoil", "error", "message"),
    [
        (0, lambda row: row[0].float(), TypeError, "half_params is bfloat16 and grads is float32"),
        (1, lambda row: row[1].bfloat16(), TypeError, "pass the float32 master weights"),
        (1, lambda row: row[1][1:], ValueError, "params_fp32 has 99 elements"),
        (2, lambda row: torch.ones(200)[::2], ValueError, "exp_avg has gaps"),
        (3, lambda row: row[3].bfloat16(), TypeError, "exp_avg_sq is bfloat16 and exp_avg is"),
        (4, lambda row: row[4].half(), TypeError, "half_params is float16 and grads is bfloat16"),
        (4, lambda row: row[0], ValueError, "half_params and grads share memory"),
        (4, lambda row: None, TypeError, "half_params"),
    ],
)
def test_a_bad_tensor_is_named_and_nothing_changes(column, spoil, error, message):
    row = new_row("adam", 100)
    before, bad = [tensor.clone() for tensor in row], list(row)
    bad[column] = spoil(row)
    with pytest.raises(error, match=message):
        Reflow("adam").preview(bad)
    assert_same(row, before)


def test_other_mistakes_are_named():
    reflow = Reflow("lion")
    with pytest.raises(TypeError, match="is bfloat16/float16; Reflow takes float16/float32, "):
        reflow.commit(new_row("lion", 4, BF16, F16))
    assert reflow.op.reflow_destroy_lion(5) == 0
    with pytest.raises(ValueError, match="5 is unknown; call reflow_create_lion first"):
        reflow.commit(new_row("lion", 4))

    accumulate = ds_jit.load("reflow_cpu_adam").reflow_bf16_accumulate
    ones = torch.ones(4, dtype=BF16)
    with pytest.raises(TypeError, match="dst is float32; Reflow takes float16, bfloat16"):
        accumulate(ones.float(), ones.float())
    with pytest.raises(TypeError, match="src is float16 and dst is bfloat16"):
        accumulate(ones, ones.half())
    with pytest.raises(ValueError, match="src has 3 elements"):
        accumulate(ones, ones[1:].clone())
    assert ones.eq(1).all()


def stream_on(device):
    return torch.cuda.Stream() if device == "cuda" else torch.Stream(device="cpu")


def deferred(reflow, stream, size=70_000, chunk=30_000):
    """Work with two ranges, its destination, and what that should hold afterwards."""
    destination = torch.zeros(2 * size + 5, dtype=BF16, device=stream.device)
    work, expected = reflow.op.ReadyWork(destination, stream, chunk), destination.cpu().clone()
    for offset in (size + 4, 1):
        row = new_row(reflow.rule, size)
        if destination.is_cuda:
            row[-1] = row[-1].pin_memory()
            torch.cuda.synchronize()
        reflow.preview([*row[:-1], expected[offset:][:size]])
        reflow.preview(row, ready_work=work, destination_offset=offset)
    return work, destination, expected


@pytest.mark.parametrize("rule", RULES)
def test_ready_work_sends_its_ranges_and_those_of_its_successors(rule, device):
    reflow, stream = Reflow(rule), stream_on(device)
    jobs = [deferred(reflow, stream, *sizes) for sizes in [(70_000, 30_000), (5, 1), (9, 1 << 62)]]
    assert not any(destination.any() for _, destination, _ in jobs)
    successors = iter([jobs[1][0], jobs[2][0], None])
    jobs[0][0].run(lambda: next(successors))
    if device == "cuda":
        stream.synchronize()
    for _, destination, expected in jobs:
        assert_same(destination.cpu(), expected)


def test_cancelled_work_sends_nothing_more():
    reflow, stream = Reflow("adam"), stream_on("cpu")
    work, destination, _ = deferred(reflow, stream)
    work.cancel()
    work.run(lambda: pytest.fail("asked for more"))
    assert not destination.any()

    first, sent, expected = deferred(reflow, stream)
    second, unsent, _ = deferred(reflow, stream)

    def cancel_from_another_thread():
        thread = threading.Thread(target=first.cancel)
        thread.start(), thread.join()
        return second

    first.run(cancel_from_another_thread)
    assert_same(sent, expected)
    assert not unsent.any()


def test_ready_work_names_mistakes():
    reflow, stream, flat = Reflow("lion"), stream_on("cpu"), torch.zeros(10, dtype=BF16)
    for arguments, message in [
        ((flat.view(2, 5), stream, 4), "destination is not flat"),
        ((flat, None, 4), "stream is not a stream of cpu"),
        ((flat, stream, 0), "chunk_elems is 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            reflow.op.ReadyWork(*arguments)
    work = reflow.op.ReadyWork(flat, stream, 4)
    for offset in (-1, 7):
        with pytest.raises(ValueError, match=f"destination_offset is {offset}"):
            reflow.preview(new_row("lion", 4), ready_work=work, destination_offset=offset)
    with pytest.raises(TypeError, match="float16 and ready_work's destination is bfloat16"):
        reflow.preview(new_row("lion", 4, F16), ready_work=work)
    with pytest.raises(TypeError, match="ready_work is"):
        reflow.preview(new_row("lion", 4), ready_work=flat)
    with pytest.raises(ZeroDivisionError):
        work.run(lambda: 1 / 0)
    with pytest.raises(ValueError, match="already been run"):
        work.run(lambda: None)
    with pytest.raises(ValueError, match="already been run"):
        reflow.preview(new_row("lion", 4), ready_work=work)
    assert not flat.any()
