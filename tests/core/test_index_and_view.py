"""Launches over a shape, and strided views."""

import numpy
import pytest
import torch

import ds_jit
from support import HEADER

AXPY = f"""{HEADER}template <class T> DS_JIT_KERNEL k(
    ds_jit::index<RANK> at, ds_jit::view<const T, RANK> x, ds_jit::view<T, RANK> y) {{
  y[at] += 2 * x[at] + at[RANK - 1] % 3 + 3 * (at[0] % 2);
}}"""
SHIFT = f"""{HEADER}DS_JIT_KERNEL k(const ds_jit::index<2>& at, int down, int right,
                                    ds_jit::view<const float, 2> x, ds_jit::view<float, 2> y) {{
  y[at] = x(at[0] + down, at[1] + right) + x.size(0) * x.stride(1);
}}"""
SHAPES = [(0,), (1,), (257,), (3, 0), (1, 1), (7, 255), (3, 256), (5, 40_001), (70_001, 3)]
SHAPES += [(3, 1, 17), (2, 3, 5, 300)]
LAYOUTS = {
    "contiguous": lambda make, shape: make(shape),
    "reversed axes": lambda make, shape: make(shape[::-1]).permute(*range(len(shape))[::-1]),
    "gaps": lambda make, shape: make((*shape[:-1], 2 * shape[-1] + 1))[..., 1::2],
}


def axpy(rank, **options):
    return ds_jit.Program(AXPY, defines={"RANK": rank}, **options).kernel("k")


def expected_from(x, y):
    axes = torch.meshgrid(*map(torch.arange, y.shape), indexing="ij")
    return y.double() + 2 * x.double() + (axes[-1] % 3 + 3 * (axes[0] % 2)).to(y.device)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_position_is_visited_once_in_every_layout(shape, dtype, device):
    def make(sizes):
        return torch.randint(-9, 9, sizes, device=device).to(dtype)

    for x_layout in LAYOUTS.values():
        for y_layout in LAYOUTS.values():
            x, y = x_layout(make, shape), y_layout(make, shape)
            expected = expected_from(x, y)
            axpy(len(shape))[y.shape](x, y)
            assert torch.equal(y.double(), expected)


@pytest.mark.gpu
@pytest.mark.parametrize("in_place", [False, True])
def test_batches_of_positions(in_place):
    x, y = torch.randint(9, (2, 1031, 2053), device="cuda").float()
    x = y if in_place else x
    expected = expected_from(x, y)
    axpy(2)[y.shape](x, y)
    assert torch.equal(y.double(), expected)


def test_a_view_may_be_broadcast_or_larger_than_the_launch(device):
    row, whole = torch.randn(300, device=device), torch.zeros(4, 400, device=device)
    expected = whole.clone()
    expected[:3, :300] = expected_from(row, whole[:3, :300])
    axpy(2)[3, 300](row.expand(3, 300), whole)
    torch.testing.assert_close(whole, expected)


def test_numpy_s_negative_strides_and_a_count_for_one_dimension():
    x, y = numpy.arange(6.0), numpy.zeros(6)
    expected = expected_from(torch.arange(5, -1, -1), torch.zeros(6))
    axpy(1)[6](x[::-1], y)
    assert y.tolist() == expected.tolist()


@pytest.mark.parametrize(("down", "right", "axis", "index"), [(2, 0, 0, 4), (0, -1, 1, -1)])
def test_debug_checks_each_axis(down, right, axis, index, device):
    shift = ds_jit.Program(SHIFT, debug=True).kernel("k")
    x, y = torch.randn(4, 4, device=device), torch.zeros(3, 3, device=device)
    with pytest.raises(
        IndexError, match=f"index {index} on axis {axis} of argument 3, which has 4"
    ):
        shift[y.shape](down, right, x, y)
    shift[y.shape](1, 1, x.T, y)
    assert torch.equal(y, x.T[1:, 1:] + 16)
    with pytest.raises(IndexError, match="index 3 on axis 1 of argument 4"):
        shift[3, 4](0, 0, x, y)


@pytest.mark.parametrize(
    ("shape", "rank", "error", "message"),
    [
        (
            (2, 2),
            3,
            ValueError,
            r"argument 1 .*view<const float, 2> .*\[2, 2, 2\]; .* 2 dimensions",
        ),
        ((2, 2, 2), 2, ValueError, r"takes ds_jit::index<2> first.*\[2, 2, 2\]; give 2 sizes"),
        (4, 2, ValueError, r"launched over \[4\]; give 2 sizes"),
        ((1,) * 5, 2, ValueError, "give one to 4 ints"),
        ((2, -1), 2, ValueError, "a size of the shape is -1"),
        ((2**40, 2**40), 2, ValueError, "a size of the shape"),
        ((2, 2.0), 2, TypeError, "give an int"),
    ],
)
def test_a_wrong_rank_or_shape_is_refused(shape, rank, error, message):
    y = torch.zeros(2, 2)
    with pytest.raises(error, match=message):
        axpy(2)[shape](torch.ones((2,) * rank), y)
    assert not y.any()


def test_an_op_takes_the_shape(device):
    op = axpy(2).as_op("shaped::axpy")
    x, y = torch.randn(2, 3, 4, device=device)

    @torch.compile(fullgraph=True, backend="aot_eager")
    def run(x, y):
        y = y.clone()
        op(y.shape, x, y)
        return y

    torch.testing.assert_close(run(x, y), expected_from(x, y).float())
