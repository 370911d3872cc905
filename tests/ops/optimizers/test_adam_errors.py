"""Bad input names the argument, and changes nothing."""

import math

import pytest
import torch
from torch._subclasses import FakeTensorMode

import ds_jit
from test_adam import BF16, F16, HYPER, cpu, fused, state


class Wrapper(torch.Tensor):
    """Like a DTensor, it has no storage of its own."""

    @classmethod
    def __torch_dispatch__(cls, *arguments):
        return NotImplemented


def freed(like, offset):
    whole = like.new_zeros(len(like) + offset)
    view = whole[offset:]
    whole.untyped_storage().resize_(0)
    return view


def fake(like):
    with FakeTensorMode():
        return torch.zeros(len(like) + 4)[4:]


BAD = {
    "dtype": (lambda t: t.half(), TypeError, "float16"),
    "complex": (lambda t: t.cfloat(), TypeError, "complex64"),
    "length": (lambda t: t[:-1], ValueError, "has 11"),
    "strided": (lambda t: t.repeat(2)[::2], ValueError, "gaps or overlaps"),
    "expanded": (lambda t: t[:1].expand(12), ValueError, "gaps or overlaps"),
    "transposed": (lambda t: t.view(3, 4).t(), ValueError, "different memory layouts"),
    "meta": (lambda t: t.to("meta"), ValueError, "no memory"),
    "fake": (fake, ValueError, "no memory"),
    "freed": (lambda t: freed(t, 0), ValueError, "no memory"),
    "freed view": (lambda t: freed(t, 10**6), ValueError, "no memory"),
    "sparse": (lambda t: t.to_sparse(), ValueError, "no memory"),
    "wrapper": (
        lambda t: Wrapper._make_wrapper_subclass(Wrapper, t.shape),
        ValueError,
        "no memory",
    ),
    "negated": (torch._neg_view, ValueError, "resolve_neg"),
    "list": (lambda t: t.tolist(), TypeError, "is a list"),
    "none": (lambda t: None, TypeError, "is a NoneType"),
}
NAMES = ["grads", "params", "exp_avg", "exp_avg_sq"]


def assert_refused(apply, rows, good, error, *phrases, **options):
    before = [tensor.clone() for tensor in good]
    with pytest.raises(error) as raised:
        apply(rows, **options)
    assert all(phrase in str(raised.value) for phrase in phrases), raised.value
    assert all(torch.equal(tensor, old) for tensor, old in zip(good, before, strict=True))


@pytest.mark.filterwarnings("ignore:Accessing the data pointer")
@pytest.mark.parametrize("kind", BAD)
def test_one_bad_tensor_stops_the_whole_step(device, kind):
    spoil, error, phrase = BAD[kind]
    for column, name in enumerate(NAMES):
        # Past the first launch's worth of tensors.
        rows = [state(12, device=device) for _ in range(100)]
        rows[-1][column] = spoil(rows[-1][column])
        assert_refused(fused, rows, rows[0], error, f"{name}[99]", phrase)

        row = state(12)
        good = row[:column] + row[column + 1 :]
        row[column] = spoil(row[column])
        assert_refused(cpu, [row], good, error, name, phrase)


def test_unsupported_dtypes_list_the_supported_ones(device):
    row = [tensor.double() for tensor in state(4, device=device)]
    assert_refused(fused, [row], row, TypeError, "float64", "bfloat16")
    row = state(4, F16, BF16)
    assert_refused(cpu, [row], row, TypeError, "float16/bfloat16", "float16/float32")


def test_shared_memory_is_refused(device):
    g, p, m, _ = state(8, device=device)
    assert_refused(fused, [(g, p, m, m)], [p, m], ValueError, "exp_avg_sq and exp_avg share memory")


@pytest.mark.parametrize("column", range(4), ids=NAMES)
def test_memory_that_two_rows_share_is_refused(device, column):
    rows = [state(8, device=device) for _ in range(100)]
    buffer = torch.ones(15, device=device)
    rows[3][1], rows[99][column] = buffer[:8], buffer[7:]
    message = f"{NAMES[column]}[99] and params[3] share memory"
    assert_refused(fused, rows, [buffer, *rows[0]], ValueError, message)


def test_a_misaligned_buffer_is_refused():
    g, _, m, v = state(4)
    p = torch.frombuffer(bytearray(20), dtype=torch.float32, offset=1, count=4)
    assert_refused(cpu, [(g, p, m, v)], [m, v], ValueError, "params is not aligned")


@pytest.mark.parametrize(
    "change",
    [
        {"lr": math.nan},
        {"beta1": 1},
        {"beta2": -0.1},
        {"eps": -1},
        {"step": 0},
        {"weight_decay": math.inf},
    ],
    ids=str,
)
def test_bad_hyperparameters(change):
    row = state(4)
    for apply in (fused, cpu):
        assert_refused(apply, [row], row, ValueError, f"{next(iter(change))} is", **change)


def test_bad_lists():
    step = ds_jit.load("fused_adam").multi_tensor_adam
    g, p, m, v = state(4)
    rest = (0.1, 0.9, 0.99, 1e-8, 1, 1, 1, 0)
    with pytest.raises(ValueError, match="tensor_lists has 3 lists"):
        step(0, None, [[g], [p], [m]], *rest)
    with pytest.raises(ValueError, match="exp_avg_sq has 0 tensors"):
        step(0, None, [[g], [p], [m], []], *rest)
    with pytest.raises(TypeError, match="grads is a Tensor; pass a list"):
        step(0, None, [g, p, m, v], *rest)


def test_an_unknown_optimizer_id():
    g, p, m, v = state(4)
    with pytest.raises(ValueError, match="call create_adam"):
        ds_jit.load("cpu_adam").adam_update(12345, 1, *HYPER.values(), True, p, g, m, v)


@pytest.mark.gpu
def test_wrong_devices():
    row = state(4, device="cuda")
    assert_refused(cpu, [row], row, ValueError, "params is on cuda:0")
    mixed = [*row[:3], row[3].cpu()]
    assert_refused(fused, [mixed], mixed, ValueError, "exp_avg_sq is on cpu")
    row = state(4, F16, torch.float32, "cuda")
    assert_refused(fused, [row], row, TypeError, "same dtype")
