"""Kernels as torch.library ops, and the examples."""

import importlib
import re
import shutil
import sys

import pytest
import torch

import ds_jit
from support import CHECKOUT, SAXPY, cli, kernel, python, run

EXAMPLES = CHECKOUT / "examples/kernels"

pytestmark = pytest.mark.xdist_group("ops")


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def test_the_schema_follows_the_parameter_types():
    k = kernel("const float* a, ds_jit::span<int> b, uint8_t c, double d, bool e, void* f")
    assert str(k.as_op("tests::types")._schema) == (
        "tests::types(SymInt count, Tensor? arg1, Tensor(a2!)? arg2, SymInt arg3, float arg4, "
        "bool arg5, Tensor(a6!)? arg6) -> ()"
    )


def test_a_cuda_kernel_is_registered_without_starting_cuda(cache):
    script = f"""
        import ds_jit
        program = ds_jit.Program.from_file({str(EXAMPLES / "reduction.cu")!r})
        op = program.kernel("row_sums").as_op("r")
        import torch
        assert not torch.cuda.is_initialized()
        print(op._schema)"""
    first = python(script).stdout
    assert first.startswith("ds_jit::r(SymInt[] grid, SymInt[] block, Tensor? arg1, SymInt arg2,")
    assert python(script, env={"DS_JIT_COMPILE": "never"}).stdout == first


def test_the_op_runs_passes_opcheck_and_is_checked(device):
    op = ds_jit.Program(SAXPY).kernel("saxpy").as_op("tests::saxpy")
    x, y = torch.randn(2, 100, device=device).unbind()
    x, y, expected = x.clone(), y.clone(), y + 2 * x
    torch.ops.tests.saxpy(100, 2, x, y)
    torch.testing.assert_close(y, expected)
    torch.library.opcheck(op, (100, 2.0, x, y))
    with pytest.raises(TypeError, match="argument 2 of saxpy"):
        op(100, 2, x.half(), y)


@pytest.mark.gpu
def test_a_plain_kernel_s_op_compiles_with_dynamic_shapes(example):
    op = example("reduction").kernel.as_op("tests::row_sums")

    @torch.compile(fullgraph=True, dynamic=True)
    def means(matrix):
        sums = torch.empty(matrix.shape[0], device="cuda")
        op([matrix.shape[0]], [64], matrix * 2, matrix.shape[1], sums, shared_bytes=256)
        return sums / matrix.shape[1]

    for shape in [(3, 100), (7, 1001)]:
        matrix = torch.randn(shape, device="cuda")
        torch.testing.assert_close(means(matrix), 2 * matrix.mean(1))


def test_names_are_checked_and_a_cell_can_be_run_again():
    x = torch.zeros(1)
    for value in (1, 2):
        kernel("float* x", f"x[i] = {value};").as_op("tests::again")(1, x)
        assert x == value
    for name in ("tests::again", "aten::add", "a b", "a::b::c", "t::f(int x) -> ()"):
        with pytest.raises(ValueError, match="name"):
            kernel("int n").as_op(name)


def test_an_op_with_a_backward_passes_opcheck_and_gradcheck(example, device):
    swiglu = example("autograd_op").swiglu
    inputs = [torch.randn(3, 7, dtype=torch.float64, device=device).requires_grad_() for _ in "ab"]
    torch.testing.assert_close(swiglu(*inputs), torch.nn.functional.silu(inputs[0]) * inputs[1])
    torch.library.opcheck(swiglu, inputs)
    assert torch.autograd.gradcheck(swiglu, inputs)


@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
def test_a_model_with_that_op_compiles_whole(example, device):
    model = example("autograd_op").FeedForward(8).to(device)
    x = torch.randn(5, 8, device=device)
    results = []
    for forward in (model, torch.compile(model, fullgraph=True)):
        out = forward(x)
        results.append([out, *torch.autograd.grad(out.square().sum(), model.parameters())])
    torch.testing.assert_close(*results)


@pytest.mark.gpu
def test_an_op_is_captured_by_a_graph():
    op, x = kernel("float* x", "x[i] += 2;").as_op("tests::captured"), torch.zeros(8, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        op(8, x)
    graph.replay(), graph.replay()
    assert x.eq(4).all()


def test_the_elementwise_example():
    assert run(sys.executable, EXAMPLES / "elementwise.py").stdout.count("matches torch") == 3


@pytest.mark.gpu
def test_the_reduction_example():
    assert run(sys.executable, EXAMPLES / "reduction.py").stdout.count("matches torch") == 2


@pytest.mark.parametrize("name", ["rms_norm", "cross_entropy", "stencil"])
def test_an_example_with_one_source_for_both_devices(name, cache):
    assert "match" in run(sys.executable, EXAMPLES / f"{name}.py").stdout
    assert "0 failed" in cli("prewarm", "--from", cache, "--arch=8.0", "--cpu=x86-64").stdout


def test_the_rms_norm_example_is_a_library(cache):
    options = ["--ops=rms_norm:KERNELS", "--arch=9.0", "--cpu=none"]
    assert "9 compiled" in cli("prewarm", *options, cwd=EXAMPLES).stdout


def test_the_autograd_example():
    losses = re.findall(r"loss (\S+)", run(sys.executable, EXAMPLES / "autograd_op.py").stdout)
    assert float(losses[-1]) < float(losses[0]) / 10


def test_the_tutorial_s_code_runs():
    page = (CHECKOUT / "docs/guides/kernels.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.S)
    portable = [block for block in blocks if "__global__" not in block]
    assert len(portable) >= 3
    python("\n".join(blocks if torch.cuda.is_available() else portable))
